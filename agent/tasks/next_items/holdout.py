"""Cutting each user's events into a history and an outcome."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Outcomes, look_up, ranges
from agent.data.hashing import mix
from agent.data.load import OTHER_ITEM, EventLog
from agent.data.options import DataOptions, Holdout
from agent.tasks.next_items.sittings import enough_return, in_words, usual_pause
from certifier.clocks import DAY
from certifier.pools import Ints
from certifier.reasons import Reason

Failures = dict[str, NDArray[np.bool_]]
"""Users, by the reason for which they have no cut."""


@dataclass(frozen=True)
class Cuts:
    """For each user, the history is events `start:cut` and the holdout `cut:end`."""

    start: Ints
    cut: Ints
    end: Ints

    def take(self, users: Ints) -> Cuts:
        return Cuts(self.start[users], self.cut[users], self.end[users])

    def history(self) -> tuple[Ints, Ints]:
        return ranges(self.start, self.cut)

    def holdout(self) -> tuple[Ints, Ints]:
        return ranges(self.cut, self.end)


def cut_between_sittings(
    log: EventLog, options: DataOptions, first_new: Ints | None = None
) -> tuple[Cuts, Failures, int]:
    """As `cut_users`, at `--min-gap` or else at the log's own pause. Also gives the gap."""
    holdout, gap = options.parsed_holdout(), options.gap_microseconds()
    anywhere, failures = cut_users(log, holdout, gap, first_new)
    counts_steps = 0 <= log.events.time.min() <= log.events.time.max() < DAY  # They are read as seconds.
    if options.min_gap is not None or counts_steps:
        return anywhere, failures, gap
    pause = usual_pause(log.offsets, log.events.time)
    between, lost = cut_users(log, holdout, pause, first_new)
    could, can = (~np.any(list(failed.values()), axis=0) for failed in (failures, lost))
    moved = int(np.count_nonzero(could & ~(can & (between.cut == anywhere.cut))))
    figures: dict[str, int | float | str] = {
        "pause": in_words(pause),
        "moved": moved,
        "returning": int(can.sum()),
    }
    if not enough_return(int(can.sum()), int(could.sum())):
        log.reading.safeguards.append(Reason("within_visit", figures))
        return anywhere, failures, 0
    if not moved:
        return between, failures, pause
    log.reading.safeguards.append(Reason("sittings", figures))
    return between, failures | {"one_sitting": ~can}, pause


def cut_users(
    log: EventLog, holdout: Holdout, gap: int, first_new: Ints | None = None
) -> tuple[Cuts, Failures]:
    """Each user's cut, and the users for whom there is none.

    Where `first_new` is not -1, the holdout begins at that row or later.
    """
    offsets, time, keys, clock = log.offsets, log.events.time, log.user_keys, log.events.clock
    start, end = offsets[:-1], offsets[1:]
    # A cut may fall only at a break: before an event that is later than the last by the gap.
    is_break = np.concatenate([[True], np.diff(time) >= max(gap, 1), [True]])
    is_break[start] = True
    breaks = np.flatnonzero(is_break)
    first, last = np.searchsorted(breaks, start) + 1, np.searchsorted(breaks, end) - 1
    is_new = np.zeros(len(start), bool) if first_new is None else first_new >= 0
    if first_new is not None:
        first = np.maximum(first, np.searchsorted(breaks, first_new))
    unbroken = {"no_gap" if gap else "one_timestamp": last < first}
    if holdout.date is not None:
        cut = np.where(is_new, breaks[first], rows_before(log, clock.position(holdout.date)))
        failures = {"no_history": cut == start, "no_holdout": cut == end, "no_gap_at_date": ~is_break[cut]}
        return Cuts(start, cut, end), failures
    if holdout.kind == "basket":
        chosen = last
    elif holdout.kind == "last":
        wanted = end - np.minimum(holdout.size, (end - start) // 2)
        chosen = np.maximum(np.searchsorted(breaks, wanted, side="right") - 1, first)
    else:
        draws = mix(keys ^ np.uint64(0x9E3779B97F4A7C15)) >> 1  # unrelated to the rank of the key itself
        chosen = first + draws.astype(np.int64) % np.maximum(last - first + 1, 1)
        end = breaks[np.searchsorted(breaks, np.minimum(breaks[chosen] + holdout.size, end))]
    return Cuts(start, breaks[chosen], end), unbroken


def held_out_items(cuts: Cuts, log: EventLog, target: str) -> Outcomes:
    """Each user's distinct held-out items that count under `target`: for some, perhaps none."""

    def pairs(offsets: Ints, rows: Ints) -> NDArray[np.int64]:
        packed = np.repeat(np.arange(len(offsets) - 1, dtype=np.int64) << 32, np.diff(offsets))
        packed |= log.item[rows]
        return packed

    offsets, rows = cuts.holdout()
    held, first = np.unique(pairs(offsets, rows), return_index=True)
    if (other := bisect_left(log.item_ids, OTHER_ITEM)) < len(log.item_ids) and log.item_ids[
        other
    ] == OTHER_ITEM:
        known = held & 0xFFFFFFFF != other  # It stands for many items, so no set can be said to hold it.
        held, first = held[known], first[known]
    if target != "all" and len(held):
        counts = look_up(np.sort(pairs(*cuts.history())), held)[1] == (target == "repeat")
        held, first = held[counts], first[counts]
    offsets = np.searchsorted(held >> 32, np.arange(len(cuts.start) + 1))
    time = log.events.clock.wall(log.events.time[rows[first]])
    return Outcomes(offsets, (held & 0xFFFFFFFF).astype(np.int32), time)


def rows_before(log: EventLog, date: int | Ints) -> Ints:
    """For each user, the row at which their events before `date` end. Each may have a date of their own."""
    start = log.offsets[:-1]
    date = np.repeat(date, np.diff(log.offsets)) if np.ndim(date) else date
    ends: Ints = start + np.add.reduceat(log.events.time < date, start, dtype=np.int64)
    return ends
