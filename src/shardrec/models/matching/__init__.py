"""Models that turn users and items into vectors, or score the paths between them."""
