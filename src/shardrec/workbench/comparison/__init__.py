"""Metrics by task and slice, of one model or of two on the same rows."""
