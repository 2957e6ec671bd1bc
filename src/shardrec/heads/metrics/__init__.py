"""Metrics, accumulated batch by batch on NumPy arrays."""
