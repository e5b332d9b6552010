"""Asks the proposer, and logs each request and reply. Nothing that the log holds is asked for again."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from agent.log.events import Asked, Replied, Reply, Request
from agent.log.journal import Journal
from agent.proposers.base import Problem, Proposer
from agent.proposers.briefing import Briefing
from agent.proposers.concurrent import send_all

Answer = tuple[Request, Reply]


class Shortfall(NamedTuple):
    """A request whose reply held too few valid hypotheses."""

    request: Request
    reply: Reply
    problems: list[Problem]
    missing: int


class Conversation:
    def __init__(self, journal: Journal, proposer: Proposer | None, max_tokens: int | None) -> None:
        self.journal, self.proposer, self._max_tokens = journal, proposer, max_tokens
        self._earlier: dict[tuple[int, bool], tuple[Asked, dict[int, Reply]]] = {}
        """What was asked and answered before the run started again."""
        for event in journal.run.earlier + journal.run.events:  # All that precede the latest start.
            if isinstance(event, Asked):
                _, replies = self._earlier.setdefault((event.round, event.repair), (event, {}))
            elif isinstance(event, Replied):
                replies[event.request] = event.reply

    def ask(self, round: int, briefing: Callable[[], Briefing], repairs: list[Shortfall]) -> list[Answer]:
        """Replies are logged as they come, so that a crash loses none, and given in the requests' order."""
        proposer, repair, recall = self.proposer, bool(repairs), self.journal.recall
        earlier, kept = self._earlier.get((round, repair), (None, {}))

        def asking() -> Asked:
            assert proposer is not None
            spent = self._max_tokens is not None and self.journal.run.tokens >= self._max_tokens
            requests = [proposer.repair(*s) for s in repairs] if repair else proposer.requests(briefing())
            return Asked(round=round, repair=repair, requests=() if spent else tuple(filter(None, requests)))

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
