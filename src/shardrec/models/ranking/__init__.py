"""Models that score one row with one head."""
