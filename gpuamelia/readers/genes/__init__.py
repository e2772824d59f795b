"""Gene and group files to the ranges or variants that they name, one module a format."""
