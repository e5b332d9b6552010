"""The discovery loop: mine, propose, screen, open a bank, bet, review. Then shortlist and conclude."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from agent.engine.conversation import Answer, Conversation, Shortfall
from agent.engine.executor import Executor
from agent.engine.findings.kinds import analyst_for
from agent.engine.method import Method
from agent.engine.screen import Considered, Screen
from agent.engine.siblings import compare
from agent.engine.toolbox import Toolbox
from agent.engine.vault import Vault
from agent.log.events import Judged, Reviewed, Screened
from agent.log.patterns import Novelty, Proposal
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.calls import free_trials
from agent.proposers.replies import parse
from agent.proposers.search import mined_proposal, searched
from agent.tasks.base import Task
from agent.tasks.next_items.against import Scores

BARREN_ROUNDS = 3
"""A model that has given nothing of use in so many rounds is not paid for another."""


class Loop:
    """With no proposer, the loop can only follow its journal: that is a replay."""

    def __init__(
        self,
        vault: Vault,
        task: Task,
        executor: Executor,
        conversation: Conversation,
        scores: Scores | None,
        notify: Callable[[str], None],
    ) -> None:
        self._notify = notify
        self._conversation, self._journal = conversation, conversation.journal
        started = self._journal.run.started
        self._ledger, self._settings = vault.ledger, started.settings
        self._method = Method(vault, task, executor, started)
        self._screen = Screen(vault, task, executor, self._method.study, self._settings.has_model)
        self._analyst = analyst_for(vault, task, executor, scores, tuple(started.carried.values()))
        self._tools = Toolbox(vault, task, self._analyst, self._screen)
        self._novelty: dict[str, Novelty] = {}

    def run(self) -> None:
        rounds, proposing = self._settings.rounds, True
        compare(self._journal)
        if step := self._journal.run.started.step:
            self._record(self._screen.carry(step.rules))
            self._review(0)
        for round in range(1, rounds + 1):
            if self._settings.has_model:
                self._mine(round)
            proposing = proposing and self._propose(round)
            if not proposing or round >= min(rounds, BARREN_ROUNDS):
                self._conversation.require_answer()
            if round in self._ledger.schedule.round_banks:
                self._open_bank(round, reserve=False)
            if round < rounds:
                self._review(round)
        self._shortlist(rounds)
        compare(self._journal)  # Another run may have got ahead of this one.
        self._open_bank(rounds, reserve=True)
        run = self._journal.run
        self._journal.record(self._analyst.conclude(run.patterns, run.started, run.faded))
        if self._journal.upcoming is not None:
            raise self._journal.disagreement("the run had finished")

    def _mine(self, round: int) -> None:
        """Register what `search` would propose, so that the model's places go to what that misses."""
        briefing = partial(
            Briefing.for_search, round, self._settings, self._tools, self._journal.run.patterns
        )
        codes = self._conversation.mined(round, lambda: searched(briefing())).codes
        self._consider(list(map(mined_proposal, codes[: self._settings.mined_per_round])), round)
        self._review(round)

    def _propose(self, round: int) -> bool:
        """Says whether the proposing goes on."""
        run, ask = self._journal.run, partial(self._conversation.ask, tools=self._tools)
        earlier, trials = run.patterns, tuple(free_trials(run.events))
        briefing = cache(
            lambda: replace(Briefing.of(round, self._settings, self._tools, earlier), trials=trials)
        )
        if self._conversation.proposer:
            briefing()  # Leads build on earlier leads, so a resumed run mines the logged rounds too.
        answers = ask(round, briefing, [])
        if shortfalls := self._register(round, answers, self._settings.per_round):
            self._register(
                round, ask(round, briefing, shortfalls), sum(short.missing for short in shortfalls)
            )
        return bool(answers)

    def _register(self, round: int, answers: list[Answer], wanted: int) -> list[Shortfall]:
        """Screen what the replies hold."""
        parsed = []
        for request, reply in answers:
            proposals, faults = parse(request, reply.text)
            parsed.append((proposals[:wanted], list(map(Problem, faults))))  # Never over the budget.
            wanted -= len(parsed[-1][0])
        considered = iter(self._consider([one for proposals, _ in parsed for one in proposals], round))
        shortfalls = []
        for (request, reply), (proposals, problems) in zip(answers, parsed, strict=True):
            missing = request.wanted - len(proposals)
            for screened in islice(considered, len(proposals)):
                if screened.standing.verdict == "invalid":
                    problems.append(Problem(screened.standing.reason, screened.proposal))
                    missing += 1
            if problems and missing:
                shortfalls.append(Shortfall(request, reply, problems, missing))
        return shortfalls

    def _consider(self, proposals: list[Proposal], round: int) -> list[Screened]:
        return self._record(self._screen.consider(proposals, round))

    def _record(self, considered: Iterator[Considered]) -> list[Screened]:
        events = []
        for screened, trial in considered:
            events.append(self._journal.record(screened))
            if trial:
                self._method.register(screened, trial)
        return events

    def _shortlist(self, round: int) -> None:
        run = self._journal.run
        self._consider(self._analyst.splits(run.patterns), round)
        self._consider(self._analyst.derive(run.patterns, self._settings), round)
        self._journal.record(self._analyst.shortlist(run.patterns))

    def _open_bank(self, round: int, reserve: bool) -> None:
        rounds = self._settings.rounds
        self._method.study.fund((rounds - round) * self._settings.budget // rounds, last=reserve)
        bank = self._ledger.open(round, reserve, self._method.bettors, self._journal)
        judgements = self._method.bet_on(bank, self._notify)
        threshold = self._method.study.log_threshold(more=0)
        judged = Judged(round=round, reserve=reserve, log_threshold=threshold, judgements=judgements)
        self._journal.record(judged)

    def _review(self, round: int) -> None:
        latest = self._analyst.review(self._journal.run.patterns, self._settings.min_lift)
        changed = {name: now for name, now in latest.items() if self._novelty.get(name) is not now}
        self._novelty = latest
        self._journal.record(Reviewed(round=round, novelty=changed))
