"""Phenotype, covariate and sample files to a Cohort."""

from gpuamelia.readers.phenotypes.cohort import read_cohort

__all__ = ["read_cohort"]
