"""Which of a table's rows are read: none that an earlier export had, and of very many a sample."""

from functools import cached_property
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.arrays import distinct, places
from agent.data.columns import as_text, has_plain_values
from agent.data.database import connect, select
from agent.data.hashing import Hashes, mix
from agent.data.names import is_id_name, usual
from agent.data.read import RawTable
from agent.errors import UserError
from certifier.pools import Mask

MAX_ROWS = 100_000
"""Of a larger table, a run reads a random sample. More would not change what it can find."""
VARIED = 0.9
"""If this share of the rows differ from all others, a row's cells tell which unit it is."""


class Written:
    """Hashes of a table's rows as they are written. `keys` names its `outcome`, and any `group`."""

    def __init__(self, raw: RawTable, keys: dict[str, str]) -> None:
        self._columns = dict(raw.columns)
        self._names = names = sorted(n for n, column in raw.columns.items() if has_plain_values(column.type))
        outcome = [name for name in names if name == keys.get("outcome")] or names[:1]
        self._cells = self._hashed([name for name in names if name not in outcome] or outcome)
        self._values = self._hashed(outcome)
        self._group = keys.get("group") or next(iter(usual("user", names)), None)

    def digest(self, rows: int) -> str:
        """Of the first rows, in any order."""
        return sha256(self._whole[:rows].sum().astype("<u8").tobytes()).hexdigest()

    def unseen(self, parts: tuple[int, ...]) -> Mask:
        """The rows that repeat none of an earlier export. `parts` are the rows at which exports end."""
        kept, mark = np.ones(len(self._cells), bool), self._cells if self._ids is None else self._ids
        for start, stop in pairwise((*parts, len(kept))):
            old, new = np.flatnonzero(kept[:start]), slice(start, stop)
            again = np.isin(self._whole_apart(new), told_apart(self._whole[old], self._whole[old]))
            if again.sum() < len(old):
                if len(distinct(mark[old].view(np.int64))) < VARIED * len(old):
                    again &= self._ids is not None  # In a narrow table, new rows look like old ones.
                elif (held := int(np.isin(mark[old], mark[new]).sum())) > len(old) / 2:
                    raise UserError(
                        f"History was rewritten: the newer table holds {held:,} of the {len(old):,} earlier "
                        f"rows, and only {again.sum():,} are as they were. Export the new rows alone."
                    )
                else:
                    again = np.isin(mark[new], mark[old])
            kept[new] = ~again
        return kept

    def sample(self, among: Mask) -> Mask:
        """Which of these rows to keep. A group stays whole, and the outcome has no say."""
        ranks, group = told_apart(self._cells, self._values), self._group
        if group in self._columns and pc.count_distinct(self._columns[group]).as_py() > MAX_ROWS // 10:
            ranks = np.where(self._columns[group].is_valid().to_numpy(), self._hashed([group]), ranks)
        kept: Mask = among & (ranks <= np.partition(ranks[among], MAX_ROWS - 1)[MAX_ROWS - 1])
        return kept

    @cached_property
    def _whole(self) -> Hashes:
        return mix(self._cells + self._values)

    @cached_property
    def _ids(self) -> Hashes | None:
        names = [self._group] if self._group in self._columns else list(filter(is_id_name, self._names))
        found = (self._hashed([name]) for name in names if name)
        return next((ids for ids in found if 4 * len(distinct(ids.view(np.int64))) > len(ids)), None)

    def _whole_apart(self, rows: slice) -> Hashes:
        return told_apart(self._whole[rows], self._whole[rows])

    def _hashed(self, names: list[str]) -> Hashes:
        columns = (self._columns[name] for name in names)
        cells = {f"c{n}": as_text(c) if pa.types.is_nested(c.type) else c for n, c in enumerate(columns)}
        joined = ", ".join(f"coalesce({name}::VARCHAR, '')" for name in cells)
        with connect() as db:
            found = select(db, f"md5_number_lower(concat_ws(',', '', {joined}))", **cells)
        return np.array(found.to_numpy(), np.uint64)


def told_apart(hashes: Hashes, ties: Hashes) -> Hashes:
    """Each repeat of a hash gets one of its own, whatever the order of the rows."""
    order = np.lexsort((ties, hashes))
    runs, repeat = np.cumsum(np.append(True, np.diff(hashes[order]) != 0)), np.empty(len(hashes), np.uint64)
    repeat[order] = places(runs)
    return mix(hashes + mix(repeat))
