"""Files that are slow to make: made once under a lock, and used only while they match their checksum."""

import os
import zlib
from collections.abc import Callable
from pathlib import Path

from sandbox.errors import SandboxError


def cached(name: str, make: Callable[[], bytes | bytearray], again: bool = False) -> Path:
    from platformdirs import user_cache_dir

    path = Path(os.environ.get("NXN_CACHE_DIR") or user_cache_dir("nxn-discover")) / "sandbox" / name
    try:
        if again or not intact(path):
            from filelock import FileLock

            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                if again or not intact(path):
                    write(path, make())
    except OSError as error:
        raise SandboxError(
            f"Could not keep the sandbox in {path.parent}: {error.strerror or error}. "
            "Set NXN_CACHE_DIR to a writable folder with 200 MB free."
        ) from None
    return path


def write(path: Path, content: bytes | bytearray) -> None:
    # Renamed into place, since another process may have the old file mapped.
    partial = Path(f"{path}.partial")
    partial.write_bytes(content)
    Path(f"{path}.crc").write_bytes(checksum(partial))
    partial.replace(path)


def intact(path: Path) -> bool:
    try:
        return Path(f"{path}.crc").read_bytes() == checksum(path)
    except FileNotFoundError:
        return False


def checksum(path: Path) -> bytes:
    """A CRC, which finds damage in a fraction of the time that a cryptographic hash takes."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            total = zlib.crc32(block, total)
    return b"%08x" % total
