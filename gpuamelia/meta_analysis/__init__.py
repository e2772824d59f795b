"""`gpuamelia meta`: finished scans, combined from their tables alone.

`scans` reads the folders, and `agreement` finds what they share or refuses them. `tables` builds the new tables with
`p_values` and `analysis.pooling`, and `command` writes them.
"""
