"""An earlier name of `simd.compiled`."""

from gpuamelia.readers.genotypes.simd import compiled as kernel

__all__ = ["kernel"]
