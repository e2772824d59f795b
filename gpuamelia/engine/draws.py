"""How a batch of drawn permutations is laid out. It is the same on every backend.

A batch has a row for each person. For a quantitative trait, the row has a float64 for each permutation. For a binary
trait it has uint32 words, and bit b of word w is set if the person is a case in permutation 32 w + b.
"""

from typing import Any

import numpy as np

WORD = 32  # the permutations in a word. A batch always holds whole words.
LINE = 16  # the words in a line of the cache. On the host, a line may be read from any word of a batch on.


def words_for(permutations: int) -> int:
    """Return the number of words that hold this many permutations."""
    return -(-permutations // WORD)


def width_of(draws: Any) -> int:
    """Return the number of permutations in a batch."""
    return draws.shape[1] * (1 if draws.dtype == np.float64 else WORD)


def unpack(draws: Any, xp: Any = np) -> Any:
    """Return a batch as float64, people x permutations. `xp` is the batch's array library, NumPy or CuPy."""
    if draws.dtype == np.float64:
        return draws
    packed_bytes = xp.ascontiguousarray(draws).view(np.uint8)
    bits = xp.unpackbits(packed_bytes.ravel(), bitorder="little")
    return bits.reshape(len(draws), width_of(draws)).astype(np.float64)
