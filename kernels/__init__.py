"""CUDA sources, installed as gpuamelia.kernels."""
