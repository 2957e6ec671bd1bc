"""Numba kernels on NumPy arrays. Callers check bounds and own the outputs."""

from shardrec.kernels.compiled import prepare_cache

prepare_cache()
