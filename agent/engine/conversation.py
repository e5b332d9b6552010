"""Asks the proposer, and logs each request and reply. Nothing that the log holds is asked for again."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from agent.log.events import Asked, Replied
from agent.log.journal import Journal
from agent.log.messages import Reply, Request
from agent.proposers.base import Proposer
from agent.proposers.briefing import Briefing
from agent.proposers.concurrent import send_all


class Conversation:
    def __init__(self, journal: Journal, proposer: Proposer | None, max_tokens: int | None) -> None:
        self._journal, self._proposer, self._max_tokens = journal, proposer, max_tokens
        self._earlier: dict[tuple[int, bool], tuple[Asked, dict[int, Reply]]] = {}
        """What was asked and answered before the run started again."""
        for event in journal.run.earlier:
            if isinstance(event, Asked):
                _, replies = self._earlier.setdefault((event.round, event.repair), (event, {}))
            elif isinstance(event, Replied):
                replies[event.request] = event.reply

    def ask(
        self,
        round: int,
        repair: bool,
        briefing: Callable[[], Briefing],
        requests: Callable[[Proposer], Iterable[Request | None]],
    ) -> list[tuple[Request, Reply]]:
        """Replies are logged as they come, so that a crash loses none, and given in the requests' order."""
        earlier, kept = self._earlier.get((round, repair), (None, {}))

        def asking() -> Asked:
            assert self._proposer is not None
            spent = self._max_tokens is not None and self._journal.run.tokens >= self._max_tokens
            return earlier or Asked(
                round=round,
                repair=repair,
                requests=() if spent else tuple(filter(None, requests(self._proposer))),
            )

        def arrivals() -> Iterator[Replied]:
            assert self._proposer is not None
            known = [(position, reply) for position, reply in kept.items() if position in unanswered]
            unsent = {position: request for position, request in unanswered.items() if position not in kept}
            for position, reply in chain(
                known, send_all(partial(self._proposer.send, briefing=briefing()), unsent)
            ):
                yield Replied(round=round, request=position, reply=reply)

        asked = self._journal.recall(
            Asked, asking, lambda event: (event.round, event.repair) == (round, repair)
        )
        unanswered, replies, arriving = dict(enumerate(asked.requests)), {}, arrivals()
        while unanswered:
            replied = self._journal.recall(
                Replied, arriving.__next__, lambda event: event.round == round and event.request in unanswered
            )
            replies[replied.request] = unanswered.pop(replied.request), replied.reply
        return [replies[position] for position in sorted(replies)]
