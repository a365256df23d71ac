"""Settings of the interpreter and the allocator, for a process that is all ours."""

import gc
import sys

M_ARENA_MAX = -8


def tune_process() -> None:
    """Call this before the heavy imports, and before any thread starts."""
    # Requests in flight are many and short-lived, and the default would look them over every few pages.
    gc.set_threshold(30_000, 5, 10)
    if sys.platform == "linux":
        import ctypes

        # glibc reserves 64 MB of address space for each thread, which a `ulimit -v` would count against us.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_ARENA_MAX, 1)
