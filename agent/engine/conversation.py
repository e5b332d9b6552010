"""Asks the proposer, and logs each request, reply and tool result. Nothing logged is asked for again."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from agent.errors import UserError
from agent.log.dialogue import Reply, Request
from agent.log.events import Answered, Asked, Event, Mined, Replied, Started, reserve_opened
from agent.log.journal import Journal
from agent.proposers.base import Problem, Proposer
from agent.proposers.briefing import Briefing
from agent.proposers.calls import answer_calls, continued
from agent.proposers.concurrent import send_all
from agent.proposers.replies import is_usable
from agent.proposers.tools import Tools

Answer = tuple[Request, Reply]
Send = Callable[[Proposer, Request], Reply]


class Shortfall(NamedTuple):
    """A request whose reply held too few valid hypotheses."""

    request: Request
    reply: Reply
    problems: list[Problem]
    missing: int


def turns_of(events: list[Event]) -> Iterator[bool]:
    """For each turn that the proposer had at hypotheses, whether its answer was of any use."""
    asked = None
    for event in events:
        if isinstance(event, Asked):
            asked = event if event.topic == "hypotheses" else None
            if asked and not asked.requests:
                yield False
        elif isinstance(event, Replied) and asked and not event.reply.calls:
            requests = asked.requests
            yield 0 <= event.request < len(requests) and is_usable(requests[event.request], event.reply.text)


def is_barren(events: list[Event]) -> bool:
    return set(turns_of(events)) == {False}


def _starts(events: list[Event]) -> list[list[Event]]:
    """The events, cut wherever the run started again."""
    cuts = [number for number, event in enumerate(events) if isinstance(event, Started)]
    return [events[start:end] for start, end in pairwise([*cuts, len(events)])]


def _key(asked: Asked) -> tuple[int, bool, str]:
    return asked.round, asked.repair, asked.topic


class Conversation:
    def __init__(self, journal: Journal, proposer: Proposer | None, max_tokens: int | None) -> None:
        self.journal, self.proposer, self._max_tokens = journal, proposer, max_tokens
        self._earlier: dict[tuple[int, bool, str], tuple[Asked, dict[int, Reply]]] = {}
        """What was asked, and finally answered, before the run started again."""
        self._mined: dict[int, Mined] = {}
        self._wasted_tokens = 0
        before = journal.run.earlier + journal.run.events  # All that precede the latest start.
        self._ended = reserve_opened(before)
        for events in _starts(before):
            barren = is_barren(events)  # Then nothing in them is worth keeping, but they were paid for.
            replies: dict[int, Reply] = {}
            for event in events:
                if isinstance(event, Replied) and (barren or event.reply.calls):
                    self._wasted_tokens += event.reply.tokens
                elif isinstance(event, Replied):
                    replies[event.request] = event.reply
                elif isinstance(event, Asked) and not barren:
                    _, replies = self._earlier.setdefault(_key(event), (event, {}))
                elif isinstance(event, Mined) and not barren:
                    self._mined[event.round] = event

    @property
    def _spent(self) -> bool:
        return (
            self._max_tokens is not None and self.journal.run.tokens + self._wasted_tokens >= self._max_tokens
        )

    def require_answer(self) -> None:
        """Stop a run whose model has given nothing of use. What is logged stands, so old runs replay."""
        run = self.journal.run
        if self.journal.upcoming or not self.proposer or not run.started.settings.has_model:
            return
        if self._ended or any(turns_of(run.events)):
            return
        replies = [event.reply for event in run.events if isinstance(event, Replied) and event.round]
        causes = [f"Its last answer was {reply.text!r:.100}" for reply in replies[-1:] if reply.text]
        causes += [
            f"The last fault: {fault.rstrip('.')}" for reply in replies[-1:] for fault in reply.faults[-1:]
        ]
        remedy = "Put the endpoint right, raise --reply-tokens or name another --model."
        spent = " --max-tokens is used up, so raise it too." if self._spent else ""
        raise UserError(". ".join(["The model gave no hypothesis", *causes, remedy]) + spent)

    def mined(self, round: int, find: Callable[[], list[str]]) -> Mined:
        """Once the reserve has opened, a run that starts again gets no new hypothesis."""
        # Leads build on earlier leads, so a resumed run mines the logged rounds too.
        codes = tuple(find()) if self.proposer and not self._ended else ()
        found = self._mined.get(round) or Mined(round=round, codes=codes)
        return self.journal.recall(Mined, lambda: found, lambda event: event.round == round)

    def ask(
        self, round: int, briefing: Callable[[], Briefing], repairs: list[Shortfall], tools: Tools
    ) -> list[Answer]:
        """For hypotheses. The tool calls in a reply are answered, and its request goes on."""

        def compose(proposer: Proposer) -> Iterable[Request | None]:
            return (
                [proposer.repair(*short) for short in repairs] if repairs else proposer.requests(briefing())
            )

        def send(proposer: Proposer, request: Request) -> Reply:
            return proposer.send(request, briefing())

        def consult(position: int, request: Request, reply: Reply) -> Answered:
            results, left = answer_calls(request, reply.calls, tools, self.journal.run.patterns, self._spent)
            return Answered(round=round, request=position, results=results, calls_left=left)

        due, kept = self._asked(Asked(round=round, repair=bool(repairs), requests=()), compose)
        answers: dict[int, Answer] = {}
        while due:
            answers |= self._replies(round, due, kept, send)
            calling, due = [position for position in sorted(due) if answers[position][1].calls], {}
            for position in calling:
                answered = self.journal.recall(
                    Answered,
                    partial(consult, position, *answers[position]),
                    partial(_is_for, round, [position]),
                )
                due[position] = continued(*answers[position], answered)
        return [answers[position] for position in sorted(answers)]

    def ask_once(
        self, topic: Literal["columns", "labels"], requests: list[Request], send: Send
    ) -> list[Answer]:
        due, kept = self._asked(Asked(round=0, repair=False, topic=topic, requests=()), lambda _: requests)
        answers = self._replies(0, due, kept, send)
        return [answers[position] for position in sorted(answers)]

    def _asked(
        self, blank: Asked, compose: Callable[[Proposer], Iterable[Request | None]]
    ) -> tuple[dict[int, Request], dict[int, Reply]]:
        """The requests by position, and the replies to them that an earlier start already has."""
        earlier, kept = self._earlier.get(_key(blank), (None, {}))

        def asking() -> Asked:
            assert self.proposer is not None
            requests = () if self._spent else tuple(filter(None, compose(self.proposer)))
            return blank.model_copy(update={"requests": requests})

        asked = self.journal.recall(Asked, lambda: earlier or asking(), lambda e: _key(e) == _key(blank))
        return dict(enumerate(asked.requests)), kept

    def _replies(
        self, round: int, requests: dict[int, Request], kept: dict[int, Reply], send: Send
    ) -> dict[int, Answer]:
        """Replies are logged as they come, so that a crash loses none."""

        def arrivals() -> Iterator[Replied]:
            assert self.proposer is not None
            known = [(position, reply) for position, reply in kept.items() if position in due]
            unsent = {position: request for position, request in due.items() if position not in kept}
            for position, reply in chain(known, send_all(partial(send, self.proposer), unsent)):
                yield Replied(round=round, request=position, reply=reply)

        due, answers, arriving = dict(requests), {}, arrivals()
        while due:
            replied = self.journal.recall(Replied, arriving.__next__, partial(_is_for, round, due))
            answers[replied.request] = due.pop(replied.request), replied.reply
        return answers


def _is_for(round: int, positions: Container[int], event: Replied | Answered) -> bool:
    return event.round == round and event.request in positions
