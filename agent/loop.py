"""The discovery loop: propose, screen, register, open a bank, bet, review."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from threading import Thread

from agent.briefing import Briefing
from agent.events import Asked, Finished, Judged, Replied, Reviewed
from agent.executor import Executor
from agent.findings.analyst import Analyst
from agent.ground import Ground
from agent.journal import Journal
from agent.patterns import Novelty
from agent.proposers.base import Proposer, Reply, Request
from agent.proposers.replies import parse
from agent.screen import Screen
from agent.settings import Settings
from agent.study import Study

CONCURRENT_REQUESTS = 8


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

    def _propose(self, round: int) -> bool:
        """Says whether the proposing goes on."""
        briefing = cache(partial(self._brief, round))
        if self._proposer is not None and self._journal.upcoming is not None:
            briefing()  # Leads build on earlier leads, so a resumed run mines the logged rounds too.
        asked = self._ask(round, False, lambda proposer: proposer.requests(briefing()))
        wanted = self._settings.per_round
        failures = self._take_replies(asked, wanted, briefing)
        if failures:

            def repairs(proposer: Proposer) -> list[Request]:
                return [request for failure in failures if (request := proposer.repair(*failure))]

            repairing = self._ask(round, True, repairs)
            self._take_replies(repairing, sum(failure[3] for failure in failures), briefing)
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

        if isinstance(logged := self._journal.upcoming, Asked) and (logged.round, logged.repair) != (
            round,
            repair,
        ):
            raise self._journal.disagreement(f"the loop is in round {round}")
        return self._journal.recall(Asked, fresh)

    def _take_replies(
        self, asked: Asked, wanted: int, briefing: Callable[[], Briefing]
    ) -> list[tuple[Request, Reply, list[str], int]]:
        """Screen what the replies hold. Returns each request that fell short, why, and by how many."""
        replies = self._replies(asked, briefing)
        parsed = []
        for request, reply in zip(asked.requests, replies, strict=True):
            proposals, problems = parse(request, reply.text)
            parsed.append((proposals[:wanted], problems))  # The budget of hypotheses is never exceeded.
            wanted -= len(parsed[-1][0])
        everything = [proposal for proposals, _ in parsed for proposal in proposals]
        considered = iter(self._screen.consider(everything, asked.round, self._study.log_threshold(more=1)))
        failures = []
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
                failures.append((request, reply, problems, missing))
        return failures

    def _replies(self, asked: Asked, briefing: Callable[[], Briefing]) -> list[Reply]:
        """Requests that the log has not answered go out together; replies are logged in order."""
        sent: dict[int, Future[Reply]] = {}

        def answered(position: int) -> Replied:
            assert self._proposer is not None
            for later, request in list(enumerate(asked.requests))[position : position + CONCURRENT_REQUESTS]:
                if later not in sent:
                    sent[later] = _in_background(partial(self._proposer.send, request, briefing()))
            return Replied(round=asked.round, request=position, reply=sent[position].result())

        return [self._journal.recall(Replied, partial(answered, n)).reply for n in range(len(asked.requests))]

    def _open_bank(self, round: int, reserve: bool) -> None:
        bank = self._vault.open(round, reserve, self._study.bettors, self._journal.record)
        judgements = self._study.bet_on(bank)
        threshold = self._study.log_threshold()
        self._journal.record(
            Judged(round=round, reserve=reserve, log_threshold=threshold, judgements=judgements)
        )

    def _review(self, round: int) -> None:
        earlier, self._novelty = self._novelty, self._analyst.review(self._journal.run.patterns)
        changed = {
            name: novelty for name, novelty in self._novelty.items() if earlier.get(name) is not novelty
        }
        self._journal.record(Reviewed(round=round, novelty=changed))


def _in_background(send: Callable[[], Reply]) -> Future[Reply]:
    """On a daemon thread, so that Ctrl-C need not wait for a slow endpoint."""
    future: Future[Reply] = Future()

    def work() -> None:
        try:
            future.set_result(send())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future
