VERSION = "0.2.0"
# Raise this with any change that can alter a number or a column in the tables. Work that was stored under an earlier
# value is done again, so old and new results are never mixed. Records that have no such value count as 1.
STATISTICS_VERSION = 2
