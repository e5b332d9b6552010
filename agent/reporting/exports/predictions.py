"""What a run with an outcome says of new units: a prediction for each, and who is in each finding's scope."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from agent.data.columns import distinct_texts
from agent.data.dataset import Population
from agent.data.load import load
from agent.data.names import named
from agent.data.options import DataOptions, Sources
from agent.data.partitions import Reader
from agent.data.privacy import Gate
from agent.data.reading import Reading
from agent.data.rows import derive_in_table, open_table, typed
from agent.data.shaping import column_for
from agent.data.sql import Expression
from agent.errors import UserError
from agent.log.events import Predictor
from agent.log.state import Run
from agent.reporting.exports.slices import Slice, Slices
from agent.reporting.exports.tables import MAX_SLICE
from agent.tasks.rows.base_rates import Strata
from agent.tasks.rows.population import over_values
from agent.tasks.rows.predictor import chances_of, signals_of
from agent.tasks.rows.table import rows_as_units
from agent.tasks.rows.windows import users_at
from sandbox.failure import written_in


def units_to_predict(
    run: Run, sources: Sources, options: DataOptions, at: datetime | None, reader: Reader
) -> tuple[Population, Callable[[], Iterable[Population]]]:
    """As `everyone_before`, over a catalogue of the predictor's own values."""
    started, predictor = run.started, predictor_of(run)
    assert started.outcome
    later: Callable[[], Iterable[Population]] = tuple
    if started.outcome.source == "events":
        units, later = users_at(load(sources, options, reader=reader), options, at)
        if lacking := [name for name in predictor.known_cuts if name not in units.histories.user_columns]:
            raise UserError(
                f"This run's predictions need {lacking[0]}. Give the events the columns that it had."
            )
    elif at is not None:
        raise UserError("--at has no use with a table. Leave it out.")
    else:
        units = _all_rows(run, sources.table, options)
    outcome = run.watched.refitted[0] if run.watched.refitted else started.outcome
    return over_values(
        units, outcome, list(predictor.values), np.ones(len(predictor.values), np.int64), set()
    ), later


def predictor_of(run: Run) -> Predictor:
    predictor = run.weights.predictor
    assert predictor
    return predictor


def predictions(run: Run, slices: Slices) -> Iterator[pa.Table]:
    """`probability` is that of the predicted class. A number has none, and its prediction is its mean."""
    predictor, outcome = predictor_of(run), slices.population.outcome
    assert outcome
    values, is_number = np.arange(len(predictor.values)), outcome.kind == "number"
    strata = Strata(values, len(values), is_number)
    places = [
        slices.findings.index(next(f for f in slices.findings if f.name == name))
        for name in run.weights.findings
    ]

    def table(part: Slice) -> pa.Table:
        signals = signals_of(
            predictor.known_cuts, strata, [part.sets[n] for n in places], values, part.units.histories
        )
        chances = chances_of(signals, np.array(predictor.weights))
        if is_number:
            prediction, probability = (
                pa.array((chances @ np.array(predictor.values)).round(4)),
                pa.nulls(len(chances), pa.float64()),
            )
        else:
            best = chances[:, : len(outcome.classes)].argmax(axis=1)
            prediction, probability = (
                pa.array(outcome.classes).take(best),
                pa.array(chances[np.arange(len(best)), best].round(4)),
            )
        unit = {"row": part.users} if outcome.source == "table" else {"user_id": part.user_ids}
        return pa.table(
            unit | {"prediction": prediction, "probability": probability, "patterns": _behind(part, slices)}
        )

    return slices.map(table, MAX_SLICE)


def _behind(part: Slice, slices: Slices) -> pa.Array:
    held = np.array([sets.in_scope for sets in part.sets], bool).reshape(-1, len(part.users)).T
    kinds, kind = np.unique(held, axis=0, return_inverse=True)
    names = ["|".join(f.name for f, on in zip(slices.findings, row, strict=True) if on) for row in kinds]
    return pa.array(names, pa.string()).take(kind.ravel())


def _all_rows(run: Run, source: object, options: DataOptions) -> Population:
    """Every row, in its order. Only the columns that the findings read are typed, as the run typed them."""
    logged, reading = run.started.provenance.reading, Reading()
    read = [
        c
        for c in logged.columns
        if c.identifier and any(written_in(f.code, c.identifier) for f in run.findings_in_use)
    ]
    raw = open_table(source, options, reading, tuple(column.name for column in logged.columns))
    count, ids = len(raw), named(logged.keys.get("id", ""), raw.columns)
    texts, codes = (
        distinct_texts(ids[0], raw.columns[ids[0]])
        if ids
        else (list(map(str, range(count))), np.arange(count))
    )
    words = {c.name for c in read} | {
        n for _, text in options.derivations() for n in Expression("--derive", text).names
    }
    raw.columns = {name: raw.columns[name] for word in words if (name := column_for(word, raw.columns))}
    kinds = {
        kind: tuple(c.name for c in logged.columns if c.kind == of)
        for kind, of in (("numbers", "number"), ("categories", "text"))
    }
    found = typed(raw, options.model_copy(update=kinds), reading) if raw.columns else {}
    derive_in_table(found, count, options)
    columns = {}
    for choice in read:
        if not (name := column_for(choice.name, found)):
            raise UserError(f"The findings read the column {choice.name!r}, which this table lacks. Add it.")
        columns[str(choice.identifier)] = column = found[name]
        reading.columns.append(
            choice.model_copy(update={"kind": column.kind}) if len(column.values) > 1 else choice
        )
    reading.rows["used"] = count
    units = rows_as_units(columns, count, np.zeros(count, np.uint64), reading, Gate({}), "")
    return replace(units, user_ids=[texts[code] for code in codes.tolist()])
