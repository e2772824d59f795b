"""p-values beyond the reach of the shared permutations."""
