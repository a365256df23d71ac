"""Settings of the interpreter and the allocator, for a process that is all ours."""

import gc
import sys

M_ARENA_MAX = -8


def tune_process() -> None:
    """Call this before the heavy imports, and before any thread starts."""
    # By default the garbage collector would go through all the requests in flight every few pages.
    gc.set_threshold(30_000, 5, 10)
    # glibc reserves 64 MB of address space for each thread, which a `ulimit -v` would count against us.
    _call_glibc("mallopt", M_ARENA_MAX, 1)


def release_memory() -> None:
    """Give the system back what a large job has freed."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        if function := getattr(ctypes.CDLL(None), name, None):
            function(*arguments)
