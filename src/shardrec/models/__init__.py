"""Models built from a config: one small file per family."""
