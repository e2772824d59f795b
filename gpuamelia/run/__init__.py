"""Splits a scan into units of work, runs them and joins what they find."""
