"""The discovery loop: propose, screen, register, open a bank, bet, review."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from agent.engine.executor import Executor
from agent.engine.findings.analyst import Analyst
from agent.engine.opened import Ground
from agent.engine.screen import Screen
from agent.engine.study import Study
from agent.log.events import Asked, Finished, Judged, Replied, Reviewed
from agent.log.journal import Journal
from agent.log.messages import Reply, Request
from agent.log.patterns import Novelty
from agent.log.settings import Settings
from agent.proposers.base import Proposer
from agent.proposers.briefing import Briefing
from agent.proposers.concurrent import send_all
from agent.proposers.replies import parse


class Shortfall(NamedTuple):
    """A request whose reply held too few valid hypotheses."""

    request: Request
    reply: Reply
    problems: list[str]
    missing: int


class Loop:
    """With no proposer, the loop can only follow its journal: that is a replay."""

    def __init__(
        self,
        ground: Ground,
        settings: Settings,
        journal: Journal,
        executor: Executor,
        proposer: Proposer | None,
        max_tokens: int | None = None,
    ) -> None:
        self._ground, self._settings, self._journal = ground, settings, journal
        self._proposer, self._max_tokens = proposer, max_tokens
        self._vault, world = ground.vault, executor.share(ground.world)
        self._screen = Screen(self._vault, world, executor, settings, ground.profile)
        self._study = Study(self._vault, world, executor, settings)
        self._analyst = Analyst(self._vault, ground.world, world, executor)
        self._novelty: dict[str, Novelty] = {}

    def run(self) -> None:
        rounds, proposing = self._settings.rounds, True
        for round in range(1, rounds + 1):
            proposing = proposing and self._propose(round)
            if round in self._vault.schedule.round_banks:
                self._open_bank(round, reserve=False)
            if proposing and round < rounds:
                self._review(round)
        self._open_bank(rounds, reserve=True)
        run = self._journal.run
        novelty, weights, worth = self._analyst.conclude(run.patterns, run.started.data_options.target)
        self._journal.record(Finished(novelty=novelty, weights=weights, worth=worth))
        if self._journal.upcoming is not None:
            raise self._journal.disagreement("the run had finished")

    def _propose(self, round: int) -> bool:
        """Says whether the proposing goes on."""
        briefing = cache(partial(self._brief, round))
        if self._proposer is not None and self._journal.upcoming is not None:
            briefing()  # Leads build on earlier leads, so a resumed run mines the logged rounds too.
        asked = self._ask(round, False, lambda proposer: proposer.requests(briefing()))
        if shortfalls := self._take_replies(asked, self._settings.per_round, briefing):

            def repairs(proposer: Proposer) -> list[Request]:
                return [request for short in shortfalls if (request := proposer.repair(*short))]

            missing = sum(short.missing for short in shortfalls)
            self._take_replies(self._ask(round, True, repairs), missing, briefing)
        return bool(asked.requests)

    def _brief(self, round: int) -> Briefing:
        settings, ground, earlier = self._settings, self._ground, self._journal.run.patterns
        mining = settings.proposer != "files"
        leads = self._analyst.leads(ground.grammar, earlier, settings.per_round) if mining else []
        return ground.briefing(round, settings, leads, earlier)

    def _ask(self, round: int, repair: bool, requests: Callable[[Proposer], list[Request]]) -> Asked:
        def fresh() -> Asked:
            assert self._proposer is not None
            spent = self._max_tokens is not None and self._journal.run.tokens >= self._max_tokens
            return Asked(
                round=round, repair=repair, requests=() if spent else tuple(requests(self._proposer))
            )

        return self._journal.recall(
            Asked, fresh, lambda asked: (asked.round, asked.repair) == (round, repair)
        )

    def _take_replies(self, asked: Asked, wanted: int, briefing: Callable[[], Briefing]) -> list[Shortfall]:
        """Screen what the replies hold."""
        replies = self._replies(asked, briefing)
        parsed = []
        for request, reply in zip(asked.requests, replies, strict=True):
            proposals, problems = parse(request, reply.text)
            parsed.append((proposals[:wanted], problems))  # The budget of hypotheses is never exceeded.
            wanted -= len(parsed[-1][0])
        everything = [proposal for proposals, _ in parsed for proposal in proposals]
        considered = iter(self._screen.consider(everything, asked.round, self._study.log_threshold(more=1)))
        shortfalls = []
        for request, reply, (proposals, problems) in zip(asked.requests, replies, parsed, strict=True):
            missing = request.wanted - len(proposals)
            for _ in proposals:
                screened, entry = next(considered)
                self._journal.record(screened)
                if entry:
                    self._study.register(entry, screened.shape.empty_share or 0)
                if screened.standing.verdict == "invalid":
                    problems.append(f"{screened.proposal.name}: {screened.standing.reason}")
                    missing += 1
            if problems and missing:
                shortfalls.append(Shortfall(request, reply, problems, missing))
        return shortfalls

    def _replies(self, asked: Asked, briefing: Callable[[], Briefing]) -> list[Reply]:
        """Replies are logged as they come, so that a crash loses none, and read in the requests' order."""
        unanswered, replies = dict(enumerate(asked.requests)), {}

        @cache
        def arrivals() -> Iterator[tuple[int, Reply]]:
            assert self._proposer is not None
            return send_all(partial(self._proposer.send, briefing=briefing()), dict(unanswered))

        def fresh() -> Replied:
            position, reply = next(arrivals())
            return Replied(round=asked.round, request=position, reply=reply)

        while unanswered:
            replied = self._journal.recall(
                Replied, fresh, lambda logged: logged.round == asked.round and logged.request in unanswered
            )
            replies[replied.request] = replied.reply
            del unanswered[replied.request]
        return [replies[position] for position in sorted(replies)]

    def _open_bank(self, round: int, reserve: bool) -> None:
        bank = self._vault.open(round, reserve, self._study.bettors, self._journal.record)
        judgements = self._study.bet_on(bank)
        threshold = self._study.log_threshold()
        self._journal.record(
            Judged(round=round, reserve=reserve, log_threshold=threshold, judgements=judgements)
        )

    def _review(self, round: int) -> None:
        earlier, self._novelty = (
            self._novelty,
            self._analyst.review(self._journal.run.patterns, self._settings.min_lift),
        )
        changed = {
            name: novelty for name, novelty in self._novelty.items() if earlier.get(name) is not novelty
        }
        self._journal.record(Reviewed(round=round, novelty=changed))
