"""A call of a function of lanes (see simd.py) on some words, in a form that the CPU or a GPU can run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class WordsCall(NamedTuple):
    """A call of `function(first_word, word_step, *arguments)`, which works on every so many of some words.

    An argument is an int, a float, an array, or a NamedTuple of those. An array that isn't listed as `exchanged` or
    `scratch` must never change, as a GPU keeps its copy for later calls.
    """

    function: Any  # compiled by `jit`
    cuda_twins: Callable[[], str]  # returns the CUDA for the intrinsics that it calls, other than those of simd.py
    arguments: tuple[Any, ...]
    words: int
    exchanged: Sequence[np.ndarray]  # copied to a GPU before the call, and back after it
    scratch: Sequence[np.ndarray]  # Each of a GPU's warps has its own, which start as zeros.


# Returns once the call's results are in its `exchanged` arrays.
Runner = Callable[[WordsCall], None]


def run_on_cpu(call: WordsCall) -> None:
    """Work on each word in turn."""
    call.function(0, 1, *call.arguments)
