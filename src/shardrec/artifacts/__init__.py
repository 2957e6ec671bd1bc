"""What is stored, and its format versions. Stored things are data, never code."""
