"""Findings about an outcome from events, in two tiers: what everyone knows, and what adds to it."""

from agent.engine.executor import Executor
from agent.engine.findings.references import Retest
from agent.engine.findings.rows import RowAnalyst
from agent.engine.vault import Vault
from agent.hypotheses.reads import reads_only
from agent.log.events import Finished, Settings, Shortlisted, Started
from agent.log.patterns import Novelty, Pattern, Proposal
from agent.log.study import Carried
from agent.proposers.tools import Lead
from agent.tasks.rows.task import Rows
from certifier.reasons import Reason

KNOWN_SHARE = 0.1
"""Of the findings' α. Rules on recency, frequency and value are strong, and need little."""


class WindowAnalyst(RowAnalyst):
    """A rule on recency, frequency and value alone is judged apart, over the base rate and its like."""

    def __init__(self, vault: Vault, task: Rows, executor: Executor, carried: tuple[Carried, ...]) -> None:
        known = tuple(rule for rule in carried if reads_only(rule.proposal.code, task.base_rates.columns))
        super().__init__(vault, task, executor, tuple(rule for rule in carried if rule not in known))
        self._known = RowAnalyst(vault, task.of_known(), executor, known)

    def leads(self, earlier: list[Pattern], wanted: int) -> list[Lead]:
        new = super().leads(earlier, wanted // 2)
        return new + self._known.leads(earlier, wanted - len(new))

    def review(self, patterns: list[Pattern], min_lift: float) -> dict[str, Novelty]:
        return super().review(patterns, min_lift) | self._known.review(self._of_known(patterns), min_lift)

    def derive(self, patterns: list[Pattern], settings: Settings) -> list[Proposal]:
        return super().derive(patterns, settings) + self._known.derive(self._of_known(patterns), settings)

    def shortlist(self, patterns: list[Pattern]) -> Shortlisted:
        new, known = super().shortlist(patterns), self._known.shortlist(self._of_known(patterns))
        shares = {name: share * (1 - KNOWN_SHARE) for name, share in new.shares.items()}
        shares |= {name: share * KNOWN_SHARE for name, share in known.shares.items()}
        return Shortlisted(shares=shares, references=new.references | known.references)

    def conclude(self, patterns: list[Pattern], started: Started, faded: set[str]) -> Finished:
        new = self._conclusion(patterns, started, 1 - KNOWN_SHARE)
        known = self._known._conclusion(self._of_known(patterns), started, KNOWN_SHARE)
        novelty = new.novelty(self._opened) | known.novelty(self._opened)
        for name in known.findings:
            novelty[name] = novelty[name].model_copy(update={"known": True, "notes": (Reason("known"),)})
        in_use = [p for p in patterns if p.name in new.findings + known.findings and p.name not in faded]
        return self._with_figures(novelty, in_use).model_copy(update={"capital": new.capital | known.capital})

    def retest(self, findings: list[Pattern], min_lift: float) -> dict[str, Retest]:
        new, known = ([finding for finding in findings if finding.known == tier] for tier in (False, True))
        return super().retest(new, min_lift) | self._known.retest(known, min_lift)

    def _of_known(self, patterns: list[Pattern]) -> list[Pattern]:
        return [p for p in patterns if p.verdict != "invalid" and reads_only(p.code, self._rates.columns)]
