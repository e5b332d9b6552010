"""The model server's process. It reads its settings from stdin, prints its address, and ends with stdin.

The pipe closes however the parent ends, so no server is left behind even by `kill -9`.
"""

import json
import os
import sys

CONTEXT_TOKENS = 4096
MAX_THREADS = 8


def _threads() -> int:
    """Hyperthreads, and cores that this process may not use, only slow it down."""
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    return min(allowed, max(2, cores // 2), MAX_THREADS)


def main() -> None:
    import xllamacpp

    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [settings["key"]]
    params.ui = params.endpoint_slots = False
    params.verbosity = 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    # One slot: a CPU decodes several no faster, and each would read the prompt's prefix for itself.
    params.n_parallel, params.n_ctx, params.cache_ram_mib = 1, CONTEXT_TOKENS, 0
    # With flash attention, an answer depends on how much of its prompt was cached.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
