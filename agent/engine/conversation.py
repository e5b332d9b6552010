"""Asks the proposer, and logs each request and reply. Nothing that the log holds is asked for again."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

from agent.errors import UserError
from agent.log.events import Asked, Event, Replied, Reply, Request, Started
from agent.log.journal import Journal
from agent.proposers.base import Problem, Proposer
from agent.proposers.briefing import Briefing
from agent.proposers.concurrent import send_all
from agent.proposers.replies import parse

Answer = tuple[Request, Reply]


class Shortfall(NamedTuple):
    """A request whose reply held too few valid hypotheses."""

    request: Request
    reply: Reply
    problems: list[Problem]
    missing: int


def is_barren(events: list[Event]) -> bool:
    """Whether the proposer has had a turn in these events, and gave no hypothesis."""
    turns = 0
    requests: dict[int, Request] = {}
    for event in events:
        if isinstance(event, Asked):
            requests = dict(enumerate(event.requests))
            turns += not requests
        elif isinstance(event, Replied):
            if event.request in requests and parse(requests[event.request], event.reply.text)[0]:
                return False
            turns += 1
    return turns > 0


def _starts(events: list[Event]) -> list[list[Event]]:
    """The events, cut wherever the run started again."""
    cuts = [number for number, event in enumerate(events) if isinstance(event, Started)]
    return [events[start:end] for start, end in pairwise([*cuts, len(events)])]


class Conversation:
    def __init__(self, journal: Journal, proposer: Proposer | None, max_tokens: int | None) -> None:
        self.journal, self.proposer, self._max_tokens = journal, proposer, max_tokens
        self._earlier: dict[tuple[int, bool], tuple[Asked, dict[int, Reply]]] = {}
        """What was asked and answered before the run started again."""
        self._wasted_tokens = 0
        for events in _starts(journal.run.earlier + journal.run.events):  # All that precede the latest start.
            if is_barren(events):  # Nothing in them is worth keeping, but they were paid for.
                paid = [event.reply for event in events if isinstance(event, Replied)]
                self._wasted_tokens += sum(reply.prompt_tokens + reply.completion_tokens for reply in paid)
                continue
            for event in events:
                if isinstance(event, Asked):
                    _, replies = self._earlier.setdefault((event.round, event.repair), (event, {}))
                elif isinstance(event, Replied):
                    replies[event.request] = event.reply

    @property
    def _spent(self) -> bool:
        return (
            self._max_tokens is not None and self.journal.run.tokens + self._wasted_tokens >= self._max_tokens
        )

    def require_hypothesis(self) -> None:
        """Stop a run whose model has given nothing. What is already logged stands, so old runs replay."""
        run = self.journal.run
        if run.patterns or self.journal.upcoming or not self.proposer:
            return
        if run.started.settings.proposer not in ("endpoint", "embedded"):
            return
        replies = [event.reply for event in run.events if isinstance(event, Replied)]
        causes = [f"Its last answer was {reply.text!r:.100}" for reply in replies[-1:] if reply.text]
        causes += [
            f"The last fault: {fault.rstrip('.')}" for reply in replies[-1:] for fault in reply.faults[-1:]
        ]
        remedy = "Put the endpoint right, raise --reply-tokens or name another --model."
        spent = " --max-tokens is used up, so raise it too." if self._spent else ""
        raise UserError(". ".join(["The model gave no hypothesis", *causes, remedy]) + spent)

    def ask(self, round: int, briefing: Callable[[], Briefing], repairs: list[Shortfall]) -> list[Answer]:
        """Replies are logged as they come, so that a crash loses none, and given in the requests' order."""
        proposer, repair, recall = self.proposer, bool(repairs), self.journal.recall
        earlier, kept = self._earlier.get((round, repair), (None, {}))

        def asking() -> Asked:
            assert proposer is not None
            requests = [proposer.repair(*s) for s in repairs] if repair else proposer.requests(briefing())
            return Asked(
                round=round, repair=repair, requests=() if self._spent else tuple(filter(None, requests))
            )

        def arrivals() -> Iterator[Replied]:
            assert proposer is not None
            known = [(position, reply) for position, reply in kept.items() if position in due]
            unsent = {position: request for position, request in due.items() if position not in kept}
            send = partial(proposer.send, briefing=briefing())
            for position, reply in chain(known, send_all(send, unsent)):
                yield Replied(round=round, request=position, reply=reply)

        asked = recall(Asked, lambda: earlier or asking(), lambda e: (e.round, e.repair) == (round, repair))
        due, answers, arriving = dict(enumerate(asked.requests)), {}, arrivals()
        while due:
            replied = recall(Replied, arriving.__next__, lambda e: e.round == round and e.request in due)
            answers[replied.request] = due.pop(replied.request), replied.reply
        return [answers[position] for position in sorted(answers)]
