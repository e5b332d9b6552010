"""Which of a table's rows are read: none that an earlier export had, and of very many a sample."""

from functools import cached_property
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import chdtr

from agent.data.arrays import distinct, places
from agent.data.columns import as_text, blank_ids, has_plain_values
from agent.data.database import connect, select
from agent.data.hashing import Hashes, mix
from agent.data.names import is_id_name, usual
from agent.data.read import RawTable
from agent.errors import UserError
from certifier.pools import Ints, Mask

MAX_ROWS = 100_000
"""Of a larger table, a run reads a random sample. More would not change what it can find."""
SPELLING = "CASE WHEN contains({0}, '.') THEN rtrim(rtrim({0}, '0'), '.') ELSE {0} END"
"""One export's 34 may be another's 34.0."""
TOO_ALIKE = 0.01
VARIED = 0.9
"""If this share of the rows differ from all others, a row's cells tell which unit it is."""


class Written:
    """Hashes of a table's rows as they are written. `keys` names its `outcome`, and any `group`."""

    def __init__(self, raw: RawTable, keys: dict[str, str], parts: tuple[int, ...]) -> None:
        """`parts` are the rows at which a study's earlier exports end. Later columns do not count."""
        first = slice(parts[0] if parts else None)
        self._parts = parts
        self._columns = {name: c for name, c in raw.columns.items() if c[first].null_count < len(c[first])}
        self._names = names = sorted(
            n for n, column in self._columns.items() if has_plain_values(column.type)
        )
        outcome = [name for name in names if name == keys.get("outcome")] or names[:1]
        self._cells = self._hashed([name for name in names if name not in outcome] or outcome)
        self._values, self._known = self._hashed(outcome), ~blank_ids(self._columns[outcome[0]])
        self._group = keys.get("group") or next(iter(usual("user", names)), None)

    def digest(self, rows: int) -> str:
        """Of the first rows, in any order."""
        return sha256(self._whole[:rows].sum().astype("<u8").tobytes()).hexdigest()

    def unseen(self) -> Mask:
        """The rows that repeat none of an earlier export, in which a blank outcome does not count."""
        kept = np.ones(len(self._cells), bool)
        for start, stop in pairwise((*self._parts, len(kept))):
            old, new = (
                np.flatnonzero((kept & self._known)[:start]),
                start + np.flatnonzero(self._known[start:stop]),
            )
            kept[new] = ~self._repeated(old, new)
        return kept

    def _repeated(self, old: Ints, new: Ints) -> Mask:
        whole, mark = self._whole, self._cells if self._ids is None else self._ids
        again: Mask = np.isin(told_apart(whole[new], whole[new]), told_apart(whole[old], whole[old]))
        if again.sum() == len(old):
            return again
        if len(distinct(mark[old].view(np.int64))) >= VARIED * len(old):
            if (held := int(np.isin(mark[old], mark[new]).sum())) > len(old) / 2:
                raise UserError(
                    f"History was rewritten: the newer table holds {held:,} of the {len(old):,} earlier "
                    f"rows, and only {again.sum():,} are as they were. Export the new rows alone."
                )
            return np.isin(mark[new], mark[old])
        if self._ids is None and _too_alike(whole[old], whole[new]):
            raise UserError(
                "The newer table seems to repeat some earlier rows, and with no id column there is no "
                "telling which. Export the new rows alone, or all the earlier rows with them."
            )
        return again & (self._ids is not None)  # In a narrow table, new rows look like old ones.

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

    def _hashed(self, names: list[str]) -> Hashes:
        columns = (self._columns[name] for name in names)
        cells = {f"c{n}": as_text(c) if pa.types.is_nested(c.type) else c for n, c in enumerate(columns)}
        joined = ", ".join(SPELLING.format(f"lower(coalesce({name}::VARCHAR, ''))") for name in cells)
        with connect() as db:
            found = select(db, f"md5_number_lower(concat_ws(',', '', {joined}))", **cells)
        return np.array(found.to_numpy(), np.uint64)


def _too_alike(old: Hashes, new: Hashes) -> bool:
    """Whether each kind of row is split between two exports more evenly than chance would split it."""
    _, kind, counts = np.unique(np.append(old, new), return_inverse=True, return_counts=True)
    share, common = len(old) / (len(old) + len(new)), counts > 1
    if not (len(new) and common.any()):
        return False
    gaps = np.bincount(kind[: len(old)], minlength=len(counts)) - share * counts
    return bool(chdtr(common.sum(), (gaps**2 / (share * (1 - share) * counts))[common].sum()) < TOO_ALIKE)


def told_apart(hashes: Hashes, ties: Hashes) -> Hashes:
    """Each repeat of a hash gets one of its own, whatever the order of the rows."""
    order = np.lexsort((ties, hashes))
    runs, repeat = np.cumsum(np.append(True, np.diff(hashes[order]) != 0)), np.empty(len(hashes), np.uint64)
    repeat[order] = places(runs)
    return mix(hashes + mix(repeat))
