"""Embedding tables, kept outside autograd, and their fused optimizers."""
