"""The discovery loop: propose, screen, register, open a bank, bet, review."""

from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from agent.engine.conversation import Conversation
from agent.engine.executor import Executor
from agent.engine.findings.analyst import Analyst
from agent.engine.method import Method
from agent.engine.screen import Screen
from agent.engine.vault import Vault
from agent.log.events import Finished, Judged, Reviewed
from agent.log.journal import Journal
from agent.log.messages import Reply, Request
from agent.log.patterns import Novelty
from agent.proposers.base import Problem, Proposer
from agent.proposers.briefing import Briefing
from agent.proposers.replies import parse
from agent.tasks.base import Task


class Shortfall(NamedTuple):
    """A request whose reply held too few valid hypotheses."""

    request: Request
    reply: Reply
    problems: list[Problem]
    missing: int


class Loop:
    """With no proposer, the loop can only follow its journal: that is a replay."""

    def __init__(
        self,
        vault: Vault,
        task: Task,
        journal: Journal,
        executor: Executor,
        proposer: Proposer | None,
        max_tokens: int | None,
    ) -> None:
        self._ledger, self._settings, self._journal = vault.ledger, journal.run.started.settings, journal
        self._replaying, shared = proposer is None, executor.share(task)
        self._method = Method(vault, shared, executor, self._settings)
        self._screen = Screen(vault, shared, executor, self._method.study, task.profile)
        self._analyst = Analyst(vault, task, shared, executor)
        self._conversation = Conversation(journal, proposer, max_tokens)
        self._novelty: dict[str, Novelty] = {}

    def run(self) -> None:
        rounds, proposing = self._settings.rounds, True
        for round in range(1, rounds + 1):
            proposing = proposing and self._propose(round)
            if round in self._ledger.schedule.round_banks:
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
        briefing = cache(
            partial(Briefing.of, round, self._settings, self._analyst, self._journal.run.patterns)
        )
        if not self._replaying:
            briefing()  # Leads build on earlier leads, so a resumed run mines the logged rounds too.
        answers = self._conversation.ask(
            round, False, briefing, lambda proposer: proposer.requests(briefing())
        )
        if shortfalls := self._register(round, answers, self._settings.per_round):
            repairs = self._conversation.ask(
                round, True, briefing, lambda proposer: [proposer.repair(*short) for short in shortfalls]
            )
            self._register(round, repairs, sum(short.missing for short in shortfalls))
        return bool(answers)

    def _register(self, round: int, answers: list[tuple[Request, Reply]], wanted: int) -> list[Shortfall]:
        """Screen what the replies hold."""
        parsed = []
        for request, reply in answers:
            proposals, faults = parse(request, reply.text)
            parsed.append(
                (proposals[:wanted], [Problem(fault) for fault in faults])
            )  # Never over the budget.
            wanted -= len(parsed[-1][0])
        considered = self._screen.consider([one for proposals, _ in parsed for one in proposals], round)
        shortfalls = []
        for (request, reply), (proposals, problems) in zip(answers, parsed, strict=True):
            missing = request.wanted - len(proposals)
            for screened, trial in islice(considered, len(proposals)):
                self._journal.record(screened)
                if trial:
                    self._method.register(screened, trial)
                if screened.standing.verdict == "invalid":
                    problems.append(Problem(screened.standing.reason, screened.proposal))
                    missing += 1
            if problems and missing:
                shortfalls.append(Shortfall(request, reply, problems, missing))
        return shortfalls

    def _open_bank(self, round: int, reserve: bool) -> None:
        bank = self._ledger.open(round, reserve, self._method.bettors, self._journal.record)
        judgements = self._method.bet_on(bank)
        threshold = self._method.study.log_threshold(more=0)
        self._journal.record(
            Judged(round=round, reserve=reserve, log_threshold=threshold, judgements=judgements)
        )

    def _review(self, round: int) -> None:
        latest = self._analyst.review(self._journal.run.patterns, self._settings.min_lift)
        changed = {
            name: novelty for name, novelty in latest.items() if self._novelty.get(name) is not novelty
        }
        self._novelty = latest
        self._journal.record(Reviewed(round=round, novelty=changed))
