"""From paths, folders and globs to the files that hold a table, each with its Hive partition."""

import glob
import os
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from agent.errors import UserError

TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}
"""These formats keep the files of old versions, and only their log says which are current."""
OF_A_JOB = re.compile(r"_(temporary|SUCCESS|\w*metadata|(committed|started)_\w+)|\.spark-staging.*|.*\.crc")
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_files(sources: list[str | Path], label: str) -> tuple[dict[Path, dict[str, str | None]], int]:
    """Each file, with the `key=value` folders between it and what was named; and how many were no data.

    They come in the order in which they were named.
    """
    found: dict[Path, Path] = {}
    for source in sources:
        if not (matches := _matches(Path(source).expanduser().absolute())):
            raise UserError(f"No file matches {source}. Check the path given for {label}.")
        found |= dict(sorted(matches.items()))
    root = Path(os.path.commonpath(list(found.values())))
    if len(found) > 1:
        _refuse_versioned(root, {file.parent for file in found})
    files = [file for file, given in found.items() if not _is_bookkeeping(file, given, root)]
    if not files:
        raise UserError(f"{root} holds only a job's own files, such as _SUCCESS, and none of {label}.")
    root = root.parent if root.is_file() else root
    return {file: _partition(file.parent.relative_to(root)) for file in files}, len(found) - len(files)


def _matches(path: Path) -> dict[Path, Path]:
    """Each file, with the part of its path that was spelt out."""
    if path.is_file():
        return {path: path}
    given, pattern = path, f"{glob.escape(str(path))}/**/*"
    if not path.is_dir():
        given, pattern = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts)), str(path)
    return {file: given for file in map(Path, glob.glob(pattern, recursive=True)) if file.is_file()}  # noqa: PTH207


def _is_bookkeeping(file: Path, given: Path, root: Path) -> bool:
    """As Spark has it. What was spelt out is data, unless it is a job's own, as a shell's `*` may give."""
    hidden = any(name.startswith(("_", ".")) and "=" not in name for name in file.relative_to(given).parts)
    return hidden or any(map(OF_A_JOB.fullmatch, given.relative_to(root).parts))


def _refuse_versioned(root: Path, folders: set[Path]) -> None:
    above = {parent for folder in folders for parent in (folder, *folder.parents)}
    # A partition, or Iceberg's `data`, may be named without the table's own folder.
    top = next((p for p in (root, *root.parents) if "=" not in p.name and p.name != "data"), root)
    for folder in sorted(folder for folder in above if folder.is_relative_to(top)):
        for pattern, kind in TABLE_LOGS.items():
            if any(folder.glob(pattern)):
                raise UserError(
                    f"{folder} is {kind} table ({pattern}), whose files also hold rows since changed "
                    "or deleted. Export its current version to Parquet, or pass it to agent.run as a frame."
                )


def _partition(folder: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part[1:])
    return {unquote(key): None if value == NO_PARTITION else unquote(value) for key, value in pairs}
