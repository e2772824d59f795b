"""Hands one object to many worker processes without a copy of its arrays in each.

A study's null models take about 70 MB a trait at half a million people. Their arrays are written once to a file in
memory, which every worker maps. A worker that changes an array gets a private copy of just the pages that it changes.
"""

import mmap
import os
import pickle
import tempfile
from typing import IO, Any, NamedTuple

_ALIGNMENT = 64  # bytes


class SharedObject(NamedTuple):
    """What a worker needs in order to open the object. The worker must have inherited the file."""

    file_descriptor: int
    pickled: bytes  # all but the arrays' contents
    buffers: list[tuple[int, int]]  # where each array's contents start and stop in the file

    def open(self) -> Any:
        """Return the object, whose arrays are views of the shared file."""
        contents = memoryview(mmap.mmap(self.file_descriptor, 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.pickled, buffers=[contents[start:stop] for start, stop in self.buffers])


def new_shared_file() -> IO[bytes]:
    """Return a file with no name, so that nothing is left behind however the processes end."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("gpuamelia"), "w+b")
    return tempfile.TemporaryFile()


def write_shared(value: Any, file: IO[bytes]) -> SharedObject:
    """Write the value's arrays to the file, and return what a worker needs in order to open it."""
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
    buffers = []
    for array in arrays:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        start = file.tell()
        file.write(array.raw())
        buffers.append((start, file.tell()))
    file.write(b"\0")  # An empty file can't be mapped.
    file.flush()
    return SharedObject(file.fileno(), pickled, buffers)
