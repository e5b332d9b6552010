"""`--enrich`: before the first round, the model writes item columns from the items' names."""

from contextlib import suppress
from hashlib import sha256

from agent.data.dataset import Population
from agent.data.enrichment import Enrichment, names_to_label
from agent.engine.conversation import Conversation
from agent.log.dialogue import Reply, Request
from agent.log.events import Enriching, Provenance, Settings
from agent.proposers import labelling
from agent.proposers.base import Proposer
from sandbox.cache import cache_folder
from sandbox.files import write_atomically


def plan_enrichment(population: Population, settings: Settings) -> tuple[Enriching, list[str]]:
    source, names = names_to_label(population, settings.enrich_names)
    return Enriching(column=source, names=len(names), requests=1 + len(labelling.batches_of(names))), names


def enrich(conversation: Conversation, population: Population) -> Enrichment:
    """A model that gives no column, or skips some names, leaves them out. The run goes on."""
    journal, histories = conversation.journal, population.histories
    started = journal.run.started
    plan, names = plan_enrichment(population, started.settings)
    journal.record(plan)
    send = ReplyCache(started.settings, started.provenance).send

    taken = [*population.item_columns, *histories.event_columns]
    request = labelling.columns_request(names, list(population.item_columns), started.settings.goal)
    designs = conversation.ask_once("columns", [request], send)
    columns = labelling.parse_columns(designs[0][1].text, taken) if designs else {}

    batches, labels = labelling.batches_of(names) if columns else [], dict[str, list[str | None]]()
    answers = conversation.ask_once("labels", [labelling.labels_request(columns, b) for b in batches], send)
    for batch, (request, reply) in zip(batches, answers, strict=False):
        labels |= {batch[place]: row for place, row in labelling.parse_labels(request, reply.text).items()}
    filled = [place for place in range(len(columns)) if any(row[place] for row in labels.values())]
    return Enrichment(
        source=plan.column,
        columns={name: about for place, (name, about) in enumerate(columns.items()) if place in filled},
        labels={name: tuple(row[place] for place in filled) for name, row in labels.items()},
    )


class ReplyCache:
    """Usable replies, by model and prompt. If it cannot be read or written, the model is simply asked."""

    def __init__(self, settings: Settings, provenance: Provenance) -> None:
        self._model = f"{settings.proposer} {settings.model} {provenance.base_url}"

    def send(self, proposer: Proposer, request: Request) -> Reply:
        key = sha256(repr((self._model, [message.content for message in request.messages])).encode())
        path = cache_folder() / "labels" / f"{key.hexdigest()}.txt"
        with suppress(OSError, ValueError):
            if not labelling.problem_with(request, text := path.read_text("utf-8")):
                return Reply(text=text, cached=True)
        reply = proposer.send(request, None)
        if not labelling.problem_with(request, reply.text):
            with suppress(OSError):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(path, reply.text.encode())
        return reply
