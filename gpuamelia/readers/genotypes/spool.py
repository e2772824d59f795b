"""Earlier names of two functions."""

from gpuamelia.readers.genotypes import is_regular_file as is_regular
from gpuamelia.readers.genotypes.bgzf import compress_blocks as bgzf_blocks

__all__ = ["bgzf_blocks", "is_regular"]
