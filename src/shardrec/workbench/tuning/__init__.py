"""The search for a config's best settings."""
