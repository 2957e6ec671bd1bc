"""Train recommenders from one config file."""
