"""The null model, and the tests that need no permutations."""
