"""The association tests. Each is defined once, and listed in `registry`."""
