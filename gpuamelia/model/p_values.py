"""The range of the p-values that a scan reports."""

# A smaller p is reported as this number. It stays clear of the doubles below 2.2e-308, which lose precision.
SMALLEST_P = 1e-300
