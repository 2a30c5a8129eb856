# SPDX-License-Identifier: MIT
"""Lets this process use an AMD APU's RAM as GPU memory.

Call patch() before the first use of the GPU; importing torch is no use of it.
"""

import ctypes
import errno
import functools
import os
from typing import List, NamedTuple

from . import _build

__all__ = ["TooLateError", "Usage", "library_path", "patch", "usage"]


class TooLateError(RuntimeError):
    """The GPU runtime has already started without rocm-gtt."""


class Usage(NamedTuple):
    """One GPU's memory, in bytes."""

    total: int
    """What the GPU reports as its memory."""
    free: int
    """What can be allocated now."""
    native: int
    """Held by this process in the runtime's own pool."""
    spilled: int
    """Held by this process in system RAM."""
    reserve: int
    """RAM that allocations leave available."""


def library_path() -> str:
    """Return the library that belongs to this module, for ctypes.CDLL()."""
    path = _build.read().library
    return str(path) if path.exists() else _build.SONAME


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(library_path())
    except OSError as error:
        raise OSError(f"{error}. Is rocm-gtt installed?") from None


def patch() -> None:
    """Turn rocm-gtt on for this process. Does nothing if it is on already.

    Raises TooLateError if the GPU has been used without it.
    """
    error = -_library().rocm_gtt_patch()
    if error == errno.EBUSY:
        raise TooLateError(
            "the GPU has already been used in this process, if only by "
            "torch.cuda.is_available(). Move rocm_gtt.patch() to the top of "
            "the program (in a notebook, restart the kernel first), or start "
            "it with: rocm-gtt run python ... Where neither can be done, use "
            "the allocator rocm_gtt_malloc, as the manual's Python page shows."
        )
    if error:
        raise OSError(
            error,
            f"cannot hook the GPU runtime: {os.strerror(error)}. "
            "Start the program with: rocm-gtt run python ...",
        )


def usage() -> List[Usage]:
    """Return the figures of each GPU whose memory rocm-gtt manages.

    The list is empty until the GPU runtime has started.
    """
    get_usage = _library().rocm_gtt_get_usage
    figures = (ctypes.c_uint64 * len(Usage._fields))()
    size = ctypes.c_size_t(ctypes.sizeof(figures))
    gpus: List[Usage] = []
    while get_usage(len(gpus), figures, size) == 0:
        gpus.append(Usage(*figures))
    return gpus
