"""Outcomes from events: the log is cut a window before its end, and a user's outcome is what came after."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from agent.data.arrays import Column, Histories, owners
from agent.data.columns import coded, number_column, typed_column
from agent.data.dataset import Dataset, Population
from agent.data.load import EventLog
from agent.data.names import unused
from agent.data.numbers import NumberReader
from agent.data.options import DataOptions
from agent.data.privacy import Gate, shared_values
from agent.data.reading import ColumnChoice
from agent.data.shaping import on_events
from agent.data.sql import Expression
from agent.errors import NothingNew, UserError
from agent.tasks.next_items.further import everyone_before
from agent.tasks.next_items.holdout import Cuts, rows_before
from agent.tasks.next_items.leaks.columns import leave_out_leaks
from agent.tasks.next_items.leaks.sample import Sample
from agent.tasks.next_items.periods import Periods
from agent.tasks.next_items.population import build_population
from agent.tasks.rows.activity import KNOWN, activity, money_of
from agent.tasks.rows.population import as_outcome, with_outcome
from certifier.clocks import DAY
from certifier.pools import Ints

DAYS = {"h": 1 / 24, "d": 1, "w": 7}
USUAL_WINDOW = "90d"
NOTHING = {"sum": 0, "count_if": 0, "bool_or": False}
"""SQL makes these NULL for a user with no event, where people mean none."""


@dataclass(frozen=True)
class Window:
    question: str
    """`churn`, `spend`, or an SQL aggregate."""
    text: str
    length: int

    @classmethod
    def of(cls, outcome: str) -> Window:
        question, colon, text = outcome.strip().rpartition(":")
        if not colon or question.endswith(":") or not re.fullmatch(r"[\w. ]*", text):
            question, text = outcome.strip(), USUAL_WINDOW
        found = re.fullmatch(r" *([0-9]{1,5}) ?([hdw])", text.lower())
        if not found or not int(found[1]):
            raise UserError(
                f"Cannot read the window in --outcome {outcome!r}. Write it as in churn:90d or spend:12w."
            )
        named = question.lower() if question.lower() in ("churn", "spend") else question
        return cls(named, text.strip(), round(int(found[1]) * DAYS[found[2]] * DAY))


def cut_window(whole: EventLog, options: DataOptions, after: int | None = None) -> Dataset:
    """`after` is as for `load`."""
    window, reading, extent = Window.of(options.outcome or ""), whole.reading, whole.extent
    date = extent.end + 1 - window.length
    if after is not None and date <= after:
        raise NothingNew(
            f"The new events span {(extent.end - after) / DAY:.3g} days, and an outcome that no earlier "
            f"step saw needs {window.text}. Try again with a later export."
        )
    if date <= extent.start:
        raise UserError(
            f"The log spans {(extent.end - extent.start) / DAY:.3g} days, which is shorter than the window "
            f"of {window.text}, so nobody has a history. Give --outcome a shorter window, or a longer log."
        )
    periods = Periods(whole, options, after, active_only=False)
    log, dates = periods.log, np.where(periods.earlier, (after or 0) + 1 - window.length, date)
    cuts = Cuts(log.offsets[:-1], rows_before(log, dates), log.offsets[1:])
    values = _outcomes(log, cuts, window, options)
    users = periods.without({"no_history_before": cuts.cut == cuts.start, "no_outcome": values.codes == 0})
    users = users[periods.enough(users)]
    if not len(users):
        raise UserError(f"No user has both a history and an outcome. Dropped: {reading.summary()}.")
    earlier, cuts = periods.earlier[users], cuts.take(users)
    reading.rows["used"] = int((cuts.end - cuts.start)[~earlier].sum())
    population = replace(build_population(log, users, *cuts.history()), earlier=int(earlier.sum()))
    if "leaks" not in options.as_is:  # Only those who came back can show that a column knows what came later.
        leave_out_leaks(population, Sample.of(log, users, cuts, population, cuts.end > cuts.cut))
    units, known = _as_units(population, log, cuts, dates[users], window)
    start = str(np.datetime64(int(log.events.clock.wall(np.array([date]))[0]), "us").astype("M8[D]"))
    name = f"{window.question} in the next {window.text}"
    noun = "customer" if "value" in known else "user"
    about = {"name": name, "source": "events", "noun": noun, "known": known, "window_start": start}
    # The activity columns end at the cut, so however well they predict, they are no leak.
    suspects = () if "leaks" in options.as_is else population.histories.user_columns
    dataset = with_outcome(units, as_outcome(name, values.take(users)), about, suspects)
    return replace(dataset, extent=extent)


def users_at(
    log: EventLog, options: DataOptions, at: datetime | None
) -> tuple[Population, Callable[[], Iterator[Population]]]:
    """As `everyone_before`, each as they stand then."""
    window = Window.of(options.outcome or "")

    def finish(population: Population, part: EventLog, cuts: Cuts, date: int) -> Population:
        return _as_units(population, part, cuts, np.full(len(cuts.cut), date), window)[0]

    return everyone_before(log, at, finish)


def _as_units(
    population: Population, log: EventLog, cuts: Cuts, dates: Ints, window: Window
) -> tuple[Population, dict[str, str]]:
    """Items become columns of the events, and activity columns of the users. Also gives `known`."""
    histories, reading, money = population.histories, population.reading, money_of(log)
    of_items = {
        "item": Column(
            "text", [None, *population.item_ids], np.arange(1, len(population.item_ids) + 1, dtype=np.int32)
        )
    }
    events = {name: c.take(histories.item) for name, c in (of_items | population.item_columns).items()}
    shared = {
        ("event" if table == "item" else table, name): v
        for (table, name), v in population.gate.shared.items()
    }
    rows, everyone = cuts.history()[1], population.people
    users, known = dict(histories.user_columns), dict[str, str]()
    moment = log.events.clock.wall(dates.astype(np.int64))
    for name, column in activity(
        histories, None if money is None else money[rows], moment, window.length
    ).items():
        users[word := unused(name, users)], shared["user", word] = column, shared_values(column, everyone)
        reading.columns.append(ColumnChoice(table="user", name=word, identifier=word, kind="number"))
        known |= {name: word} if name in KNOWN else {}
    blank = np.zeros(len(histories.item), np.int32)
    histories = Histories(histories.offsets, blank, histories.time, events | histories.event_columns, users)
    return replace(population, histories=histories, item_ids=[], item_columns={}, gate=Gate(shared)), known


def _outcomes(log: EventLog, cuts: Cuts, window: Window, options: DataOptions) -> Column:
    """For every user of the log."""
    offsets, rows = cuts.holdout()
    if window.question == "churn":
        return coded("text", ["no", "yes"], (np.diff(offsets) == 0).astype(np.int32))
    if window.question != "spend":
        return _aggregate(log, owners(offsets), rows, window.question, options)
    if (money := money_of(log)) is None:
        raise UserError(
            "--outcome spend needs a column of prices or amounts, and none has a usual name. Name it, as in "
            f"--outcome 'sum(COLUMN):{window.text}'."
        )
    return number_column(np.bincount(owners(offsets), money[rows], len(log.user_ids)).round(2))


def _aggregate(log: EventLog, user: Ints, rows: Ints, text: str, options: DataOptions) -> Column:
    events = replace(log.events, ids={}, columns=dict(log.events.columns))
    events.keep(rows)
    events.ids["user"] = Column("text", [None, *log.user_ids], (user + 1).astype(np.int32))
    events.ids["item"] = Column("text", [None, *log.item_ids], (log.item[rows] + 1).astype(np.int32))
    expression = Expression("--outcome", text, aggregate=True)
    try:
        found = on_events(expression, events, log.tables, user)
    except UserError as error:
        raise UserError(f"{error} For events, write churn:90d, spend:90d or, say, 'count(*):90d'.") from None
    if expression.function in NOTHING:
        found = found.fill_null(pa.scalar(NOTHING[expression.function]).cast(found.type))
    place = np.full(len(log.user_ids), len(found) - 1)
    place[np.unique(user)] = np.arange(len(found) - 1)
    return typed_column("outcome", found, NumberReader("point"), options).take(place)
