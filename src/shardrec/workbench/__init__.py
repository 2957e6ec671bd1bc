"""What a person does around training: check a config, import a checkpoint."""
