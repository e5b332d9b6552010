"""Takes the columns that give the holdout away out of a population."""

from agent.data.dataset import Population
from agent.data.reading import WORDING
from agent.tasks.next_items.leaks.amounts import FEWEST_USERS, Amounts
from agent.tasks.next_items.leaks.labels import copies_next, label_leak
from agent.tasks.next_items.leaks.sample import Sample
from certifier.reasons import Reason


def leave_out_leaks(population: Population, sample: Sample) -> None:
    if len(sample.units) < FEWEST_USERS:
        return
    histories = population.histories
    amounts = Amounts(sample) if histories.user_columns else None
    for name, whole in list(histories.user_columns.items()):
        label = whole.take(sample.units)
        as_label = (
            f"{summary} {source}"
            for source, column in sample.columns.items()
            if (summary := label_leak(label, column, sample))
        )
        if source := next(as_label, None) or (amounts and amounts.leak(label)):
            del histories.user_columns[name]
            _record(population, "user", name, Reason("leak", {"source": source}))
    for name, whole in list(histories.event_columns.items()):
        label = whole.take(histories.last[sample.units])
        if source := next(
            (n for n, column in sample.columns.items() if copies_next(label, column, sample)), None
        ):
            del histories.event_columns[name]
            _record(population, "event", name, Reason("next_value", {"source": source}))


def _record(population: Population, table: str, identifier: str, reason: Reason) -> None:
    reading = population.reading
    choice = next(c for c in reading.columns if (c.table, c.identifier) == (table, identifier))
    reading.columns.remove(choice)
    reading.leave_out(table, choice.name, reason)
    reading.safeguards.append(
        Reason("leaks", {"table": table, "name": choice.name, "why": reason.words(WORDING)})
    )
    del population.gate.shared[table, identifier]
