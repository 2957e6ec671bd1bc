"""Numba kernels on NumPy arrays. Callers check bounds and own the outputs."""
