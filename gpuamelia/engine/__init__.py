"""Draws permutations and runs folds on NumPy, Numba or CUDA."""
