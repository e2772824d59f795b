"""Draws a trait's permutations, and scores every gene under each of them with NumPy, Numba or CUDA.

| what                                     | modules                                                          |
| ---------------------------------------- | ---------------------------------------------------------------- |
| how a statistic is defined               | formula, program, reduction                                      |
| how its data are laid out                | packing, singles, equal_weights                                  |
| the permutations                         | scheme, draws, permutations, samplers, odds, totals, random      |
| running statistics on permutations       | devices, backend, and the modules named numpy_, numba_ and cuda_ |
| tools for compiled code, here and beyond | llvm, simd, words_call, gpu, cuda_printer, cuda_warps            |
"""
