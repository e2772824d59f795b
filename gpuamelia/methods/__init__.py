"""The permutation tests, each defined once."""
