"""Compiled kernels of the k-means family."""
