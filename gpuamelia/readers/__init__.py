"""Reads genotype, phenotype and gene files, with a module for each format. There are no statistics here."""
