"""Finds relatives and ancestry in a study's own genotypes, allows for them, and judges the results.

`survey` runs the steps: `sampling`, `linkage`, `kinship` and `components`. `adjustment` applies the outcome to each
trait, with `pruning`. After the scan, `verdict` says whether each trait's results can be trusted.
"""
