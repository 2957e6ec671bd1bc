"""Networks wired together from the named blocks of `model_config.backbone`."""
