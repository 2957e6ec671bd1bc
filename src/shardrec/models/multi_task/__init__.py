"""Models that learn several labels at once."""
