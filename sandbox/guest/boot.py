"""The only code built into the interpreter. All else arrives as source, so an old build stays usable."""

import gc
import importlib
import io
import sys
from typing import Any

import wit

# Nothing can be read from disk after the build, so what the allowed modules load lazily is here too.
PRELOADED = """
    __future__ _colorize _strptime array binascii bisect calendar collections collections.abc contextlib copy
    dataclasses datetime difflib encodings.ascii encodings.latin_1 encodings.unicode_escape functools heapq
    inspect itertools json marshal math operator re statistics string typing unicodedata warnings
"""
for name in PRELOADED.split():
    importlib.import_module(name)


class Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


sys.stdout = sys.stderr = Discard()
gc.collect()
gc.freeze()  # A collection would otherwise copy every page of the snapshot in each new Store.
scope: dict[str, Any] = {}


@wit.guest
class Exports(wit.WorldExports):
    def call(self, source: str, data: str) -> str:
        scope["data"] = data
        exec(source, scope)
        return scope.pop("reply", "")
