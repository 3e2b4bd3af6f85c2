"""Settings of the whole process that suit an engine better than the defaults."""

import ctypes
import gc
import os
import platform
import resource
import sys
from contextlib import suppress

_OPEN_FILES = 65_536
# A due message needs the interpreter back dozens of times, and by default a busy thread keeps it for 5 ms.
_LONGEST_WAIT_FOR_A_THREAD = 0.0005
# The number of `M_ARENA_MAX` in glibc's malloc.h.
_MALLOPT_MOST_HEAPS = -8
_MOST_HEAPS = 2


def tune_for_an_engine() -> None:
    """Call this before the engine's threads start."""
    _collect_garbage_less_often()
    _share_heaps_among_threads()
    sys.setswitchinterval(_LONGEST_WAIT_FOR_A_THREAD)


def allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _collect_garbage_less_often() -> None:
    """A burst keeps thousands of tasks alive, and by default the collector would scan them over and over.

    The first threshold is more than a burst's deliveries in hand come to, so only garbage reaches it.
    """
    gc.freeze()
    gc.set_threshold(80_000, 4, 20)


def _share_heaps_among_threads() -> None:
    """glibc gives each thread a heap, and each would grow to the largest batch that its thread has ever had."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_MALLOPT_MOST_HEAPS, _MOST_HEAPS)
