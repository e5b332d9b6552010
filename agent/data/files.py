"""From paths, folders and globs to the files that hold a table, each with its Hive partition."""

import glob
import os
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from agent.errors import UserError

TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}
"""These formats keep the files of old versions, and only their log says which are current."""
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_files(sources: list[str | Path], label: str) -> dict[Path, dict[str, str | None]]:
    """Each file, with the `key=value` folders that lie between it and what was named."""
    roots, found = [], set()
    for source in sources:
        path = Path(source).expanduser().absolute()
        if path.is_file():
            root, matches = path.parent, [path]
        else:
            root = (
                path if path.is_dir() else Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
            )
            pattern = f"{glob.escape(str(path))}/**/*" if path.is_dir() else str(path)
            matches = [file for file in map(Path, glob.glob(pattern, recursive=True)) if file.is_file()]  # noqa: PTH207
        if not matches:
            raise UserError(f"No file matches {source}. Check the path given for {label}.")
        roots.append(root)
        found.update(matches)
    root, named = (
        Path(os.path.commonpath(roots)),
        {Path(source).expanduser().absolute() for source in sources},
    )
    if len(found) > 1:
        _refuse_versioned(root, {file.parent for file in found})
    files = [file for file in sorted(found) if not any(map(_is_bookkeeping, file.relative_to(root).parts))]
    if not (files := files or sorted(found & named)):
        raise UserError(f"{root} holds only a job's own files, such as _SUCCESS, and none of {label}.")
    return {file: _partition(file.parent.relative_to(root)) for file in files}


def _is_bookkeeping(name: str) -> bool:
    """As Spark has it: `_temporary` holds the output of tasks that failed or are still running."""
    return name.startswith(("_", ".")) and name != ".." and "=" not in name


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
