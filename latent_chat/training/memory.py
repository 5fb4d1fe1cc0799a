"""Stops glibc from returning each step's buffers to the kernel, which would have to zero them for the next step."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

# The `mallopt` parameters, with their values during and after training. Setting one disables glibc's dynamic
# thresholds for good, so the values after training are the maxima that the dynamic thresholds could reach.
_MALLOPT_VALUES = {
    -1: (2**31 - 1, 2**26),  # M_TRIM_THRESHOLD
    -2: (2**26, 2**17),  # M_TOP_PAD: the size of a thread's heap, so that an empty heap is retained
    -3: (2**25, 2**25),  # M_MMAP_THRESHOLD
    -4: (0, 2**16),  # M_MMAP_MAX
}


@contextlib.contextmanager
def retain_freed_memory() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for parameter, (training_value, _) in _MALLOPT_VALUES.items():
        libc.mallopt(parameter, training_value)
    try:
        yield
    finally:
        for parameter, (_, final_value) in _MALLOPT_VALUES.items():
            libc.mallopt(parameter, final_value)
        libc.malloc_trim(0)
