"""Constants of the p-values and intervals that a scan reports."""

# A smaller p is reported as this number. It stays clear of the doubles below 2.2e-308, which lose precision.
SMALLEST_P = 1e-300
SIGNIFICANCE_LEVEL = 0.05  # A gene is significant if its p_fwer is below this.
Z_95 = 1.959963984540054  # the half-width of a normal 95% interval, in standard errors
