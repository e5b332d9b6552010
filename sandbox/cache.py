"""Files that are slow to make, and so are made once for each machine."""

import os
import zlib
from collections.abc import Callable
from pathlib import Path

lazy from filelock import FileLock
lazy from platformdirs import user_cache_dir

from sandbox.errors import SandboxError
from sandbox.files import remove_partials, replacing


def cache_folder() -> Path:
    return Path(os.environ.get("NXN_CACHE_DIR") or user_cache_dir("nxn-discover"))


def cached(
    name: str,
    write: Callable[[Path], object],
    usable: Callable[[Path], bool],
    notify: Callable[[str], None] | None = None,
) -> Path:
    """The cache's file of this name. One process at a time writes it, and it appears whole or not at all."""
    path = cache_folder() / name
    try:
        if not usable(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if notify and any(path.parent.glob(f".{path.name}.*.partial")):
                notify(f"Waiting for any other run that is preparing {path.name}.")
            with FileLock(f"{path}.lock"):
                if not usable(path):
                    remove_partials(path.parent, path.name)
                    with replacing(path) as partial:  # Another process may have the old file mapped.
                        partial.touch()
                        write(partial)
    except OSError as error:
        raise SandboxError(
            f"Could not write to {path.parent}: {error.strerror or error}. "
            "Set NXN_CACHE_DIR to a writable folder with room."
        ) from None
    return path


def cached_part(name: str, make: Callable[[], bytes | bytearray], again: bool = False) -> Path:
    """A cached part of the sandbox, which is used only while it matches its checksum."""

    def write(partial: Path) -> None:
        partial.write_bytes(make())
        partial.with_name(f"{name}.crc").write_bytes(checksum(partial))

    return cached(f"sandbox/{name}", write, lambda path: not again and intact(path))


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
