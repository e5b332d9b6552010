"""Running under a limit on memory, and telling when it was too low."""

import ctypes
import os
import re
import sys
from contextlib import suppress

MIN_ADDRESS_SPACE = 1_000_000 << 10
"""With less, some libraries abort the process as they load."""
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
_EXHAUSTED = re.compile(
    r"failed to map segment|cannot map zero-fill|can't start new thread|cannot allocate|out of memory"
    r"|bad_alloc|alloc(ation)? (of size \d+ )?fail|failed to (launch|create).{0,20}thread",
    re.IGNORECASE,
)


def _limits() -> dict[str, int]:
    """By `ulimit`'s flag. `sandbox.limits` would load NumPy, which may be too much already."""
    if sys.platform == "win32":
        return {}
    import resource

    kinds = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}
    limits = {flag: resource.getrlimit(kind)[0] for flag, kind in kinds.items()}
    return {flag: limit for flag, limit in limits.items() if limit != resource.RLIM_INFINITY}


def economise() -> None:
    """Under `ulimit -v`, keep allocators from reserving gigabytes that they will never use."""
    if (limit := _limits().get("-v")) is None:
        # Pages that go back to the system after each array must all be faulted in again.
        _tune_malloc({M_MMAP_THRESHOLD: 32 << 20, M_TRIM_THRESHOLD: 256 << 20})
        return
    if limit < MIN_ADDRESS_SPACE:
        raise MemoryError
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _tune_malloc({M_ARENA_MAX: 1})


def _tune_malloc(settings: dict[int, int]) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has these.
            for setting in settings.items():
                ctypes.CDLL(None).mallopt(*setting)


def shortage(error: BaseException | None) -> str | None:
    """What to say, if a want of memory lies behind the error. Each library words that in its own way."""
    limits = _limits()
    while error and not (isinstance(error, MemoryError) or (limits and _EXHAUSTED.search(str(error)))):
        error = error.__cause__ or error.__context__
    if not error:
        return None
    if not limits:
        return "out of memory. Narrow the log with --where, or use a larger machine."
    named = " and ".join(f"ulimit {flag} {limit >> 10}" for flag, limit in limits.items())
    return f"out of memory under {named}. Raise the limit: even a small log may need 2000000."
