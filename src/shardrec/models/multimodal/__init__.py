"""Models that fuse image vectors, text and other features with transformers."""
