"""Losses. Each maps scores, labels and row weights (or None) to one number."""
