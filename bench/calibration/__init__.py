"""Measures how often each test rejects a gene with no effect, and whether it is too timid with one that has."""
