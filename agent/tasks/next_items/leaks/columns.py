"""Takes the columns that give the holdout away out of a population."""

from agent.data.dataset import Population
from agent.data.reading import WORDING
from agent.tasks.next_items.leaks.amounts import FEWEST_USERS, Amounts
from agent.tasks.next_items.leaks.labels import Source, copies_next, label_leak
from agent.tasks.next_items.leaks.sample import Sample
from certifier.reasons import Reason


def leave_out_leaks(population: Population, sample: Sample) -> None:
    histories = population.histories
    if len(sample.units) < FEWEST_USERS or not (histories.user_columns or histories.event_columns):
        return
    sources = {name: Source(sample, column) for name, column in sample.columns.items()}
    amounts = Amounts(sample) if histories.user_columns else None
    for name, whole in list(histories.user_columns.items()):
        label = whole.take(sample.units)
        as_label = (
            f"{summary} {n}" for n, source in sources.items() if (summary := label_leak(label, source))
        )
        if found := next(as_label, None) or (amounts and amounts.leak(label)):
            del histories.user_columns[name]
            _record(population, "user", name, Reason("leak", {"source": found}))
    for name, whole in list(histories.event_columns.items()):
        label = whole.take(histories.last[sample.units])
        if found := next((n for n, source in sources.items() if copies_next(label, source)), None):
            del histories.event_columns[name]
            _record(population, "event", name, Reason("next_value", {"source": found}))


def _record(population: Population, table: str, identifier: str, reason: Reason) -> None:
    reading = population.reading
    choice = next(c for c in reading.columns if (c.table, c.identifier) == (table, identifier))
    reading.columns.remove(choice)
    reading.leave_out(table, choice.name, reason)
    reading.safeguards.append(
        Reason("leaks", {"table": table, "name": choice.name, "why": reason.words(WORDING)})
    )
    del population.gate.shared[table, identifier]
