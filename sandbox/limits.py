"""The limits that `ulimit` puts on this process's memory."""

import sys


def memory_limit(kind: str = "AS") -> int | None:
    """The bytes of address space (`AS`) or of writable memory (`DATA`), or None if there is no limit."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(getattr(resource, f"RLIMIT_{kind}"))
    return None if limit == resource.RLIM_INFINITY else limit
