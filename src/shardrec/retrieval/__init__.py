"""Negative samplers, the WALS solver, top-k search and its metrics."""
