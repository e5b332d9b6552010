"""Tests the shortlist on the reserve, and says of each other certificate why it is no finding."""

import math

import numpy as np

from agent.data.arrays import owners
from agent.engine.findings.choice import MIN_ADDED_LIFT, fitted
from agent.engine.findings.novelty import explained, interval_of, is_explained, novelty_of
from agent.engine.findings.references import Reference, Sample
from agent.engine.findings.selection import Selection
from agent.engine.findings.shortlist import Shortlist
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.neighbours import FOLDS
from agent.hypotheses.reads import reads_cooccurrence
from agent.log.events import Settings
from agent.log.patterns import BASELINE, RANKER, UNPROVEN, Novelty, Pattern
from agent.log.study import Capital, Carried
from certifier import Finding, Surplus, certify_findings
from certifier.lift import Lift
from certifier.pools import Mask
from certifier.reasons import Reason
from certifier.study import part_of_step

EXPECTED_ELSEWHERE = 10
"""That nobody else chose some items is remarked on only if this many would have, at the scope's rate."""


class Conclusion:
    def __init__(
        self,
        shortlist: Shortlist,
        sample: Sample,
        patterns: list[Pattern],
        settings: Settings,
        step: int,
        carried: tuple[Carried, ...],
    ) -> None:
        self._part = part_of_step(step)
        self._kept = {rule.proposal.name: rule.found.novelty for rule in carried if rule.found}
        self._carried = {r.proposal.name: (r.added.share, r.added.wealths[0]) for r in carried if r.added}
        self._shortlist, self.sample, self._settings = shortlist, sample, settings
        self._patterns = {pattern.name: pattern for pattern in patterns}
        entries = shortlist.named
        weighed = (key for entry in entries.values() for r in entry.references for key in r.log_weights)
        sample.panel.covers([key for key in weighed if key not in sample.panel.classes])  # All in one go.
        self._tests = {name: [self._surplus(e.code, r) for r in e.references] for name, e in entries.items()}
        self._verdicts = self._certify(np.ones(len(sample.units), bool))
        self.findings = [
            *self._kept,
            *(name for name, verdict in self._verdicts.items() if verdict.certified),
        ]
        self.capital = {name: Capital.of(*v.capital) for name, v in self._verdicts.items() if not v.certified}

    def found_without(self) -> dict[str, Mask]:
        """For each finding and each fold of the users: whether the other folds alone certify it."""
        verdicts = [
            self._certify(self.sample.units.folds != fold) for fold in range(FOLDS if self.findings else 0)
        ]
        return {
            name: np.array([name in self._kept or verdict[name].certified for verdict in verdicts])
            for name in self.findings
        }

    def novelty(self, opened: OpenUnits) -> dict[str, Novelty]:
        """Of each certificate, and of each of the user's own hypotheses that could be run."""
        # These figures only describe, so their references are fitted again, on the users that they are about.
        panel = self.sample.panel
        names = {self._patterns[name].code: name for name in self.findings}
        start = next((entry.references[0].log_weights for entry in self._shortlist.named.values()), {})
        plain = fitted(panel, [], start, 2)
        found = Selection(panel, fitted(panel, list(names), start, 3) if names else plain)
        if panel.kept:
            plain = Selection(panel, plain).without(*panel.kept)
        factors = self.sample.ranker_factors(self.sample.fit_ranker())
        ranked = Selection(panel, fitted(panel, list(names), found.model.log_weights, 3, factors))
        own = self._settings.proposer == "files"
        others = [p for p in self._patterns.values() if p.name not in self.findings]
        others = [p for p in others if p.certified or (own and p.verdict not in ("invalid", "duplicate"))]
        panel.covers([pattern.code for pattern in others])

        novelty = dict(self._kept)
        for code, name in names.items():
            if name in self._kept:
                continue
            added, over_ranker = (model.assess(code, model.without(code)).lift for model in (found, ranked))
            novelty[name] = self._finding(name, added, over_ranker, opened)
        for pattern in others:
            added, over_ranker = found.assess(pattern.code).lift, ranked.assess(pattern.code).lift
            judged = novelty_of(added, None)
            if pattern.certified:
                judged = explained(pattern.code, pattern.lift or 1, found, plain, names) or self._unexplained(
                    pattern, added, over_ranker
                )
            novelty[pattern.name] = self._completed(pattern.name, judged, over_ranker)
        return novelty

    def _certify(self, users: Mask) -> dict[str, Finding]:
        shortlist, settings = self._shortlist, self._settings
        tests = {name: [test.only(users) for test in tests] for name, tests in self._tests.items()}
        # With an outcome, this estimate understates the odds ratio that the test is about.
        least = 1 if self.sample.panel.baseline.exhaustive else settings.min_lift
        barred = {
            name
            for name, (first, *_) in tests.items()
            if not self._patterns[name].certified or (first.lift.estimate or 0) < least
        }
        shares, stand_ins = shortlist.shares, shortlist.stand_ins
        return certify_findings(
            tests,
            settings.alpha,
            shares=shares,
            stand_ins=stand_ins,
            barred=barred,
            part=self._part,
            carried=self._carried,
            earlier=len(self._kept),
        )

    def _finding(self, name: str, added: Lift, over_ranker: Lift, opened: OpenUnits) -> Novelty:
        if not self.sample.has_ranker:
            return self._completed(name, novelty_of(added, None), over_ranker)
        entry, pattern = self._shortlist.named[name], self._patterns[name]
        low, high = over_ranker.interval
        explains = (over_ranker.estimate or math.inf) < MIN_ADDED_LIFT or high**2 < (added.estimate or 1)
        new = True if low >= MIN_ADDED_LIFT else False if explains else None
        notes = [Reason({True: "new_to_ranker", False: "explains_ranker", None: "unsure_of_ranker"}[new])]
        others = (
            self._only_chosen_in_scope(entry.code, opened)
            if pattern.verdict == "glocal" and not pattern.season
            else 0
        )
        if others:
            notes.append(Reason("exclusive", {"others": others}))
        judged = novelty_of(added, None, *notes)
        return self._completed(
            name, judged.model_copy(update={"new_to_ranker": new, "exclusive": bool(others)}), over_ranker
        )

    def _unexplained(self, pattern: Pattern, added: Lift, over_ranker: Lift) -> Novelty:
        """For a certificate that the baseline and the findings do not explain."""
        min_lift, lift = self._settings.min_lift, max(pattern.lift or 1, added.estimate or 1)
        if reads_cooccurrence(pattern.code) and is_explained(over_ranker, lift):
            return novelty_of(over_ranker, RANKER, Reason("by_ranker"))
        if self.sample.has_ranker:
            at_the_time = self._surplus(pattern.code, Reference("contemporaries")).lift
            if is_explained(at_the_time, lift) and not self._shortlist.is_the_trend(pattern):
                return novelty_of(at_the_time, BASELINE, Reason("by_time"))
        if not (entry := self._shortlist.named.get(pattern.name)):
            return novelty_of(added, UNPROVEN, self._shortlist.why_absent(pattern.code))
        if (head := self._shortlist.stand_ins.get(pattern.name)) in self.findings:
            return novelty_of(added, UNPROVEN, Reason("variant", {"other": str(head)}))
        weakest = entry.references[int(np.argmin(self._verdicts[pattern.name].log_e))]
        figures: dict[str, int | float | str] = {"min_lift": min_lift, "part": weakest.left_out}
        return novelty_of(added, UNPROVEN, Reason(f"short_of_{weakest.kind}", figures))

    def _completed(self, name: str, novelty: Novelty, over_ranker: Lift) -> Novelty:
        verdict, over_ranker = self._verdicts.get(name), over_ranker if self.sample.has_ranker else Lift()
        return novelty.model_copy(
            update={
                "log_e_added": verdict and min(verdict.log_e),
                "ranker_lift": over_ranker.estimate,
                "ranker_lift_interval": interval_of(over_ranker),
            }
        )

    def _only_chosen_in_scope(self, code: str, opened: OpenUnits) -> int:
        """How many users are outside a segment, if none of them ever chose its items. Otherwise 0."""
        evaluator, choosers, scope = self.sample.panel.task.evaluator, [], []
        groups = [(units, evaluator.restrict_again(code, units)) for units in (opened, self.sample.units)]
        sets = groups[1][1]
        # Own items may be left out of a set, so a few users' sets stand for the segment's.
        held = sets.contains(np.flatnonzero(sets.in_scope)[:8], np.arange(evaluator.catalogue.size))
        items = held.sum(axis=0) > 0
        for units, sets in groups:
            chose = np.zeros(len(units), bool)
            for events in (units.histories, units.outcomes):
                chose[owners(events.offsets)[items[events.item]]] = True
            choosers.append(chose)
            scope.append(sets.in_scope)
        chose, inside = np.concatenate(choosers), np.concatenate(scope)
        expected = chose[inside].mean() * (~inside).sum()
        return int((~inside).sum()) if expected >= EXPECTED_ELSEWHERE and not chose[~inside].any() else 0

    def _surplus(self, code: str, reference: Reference) -> Surplus:
        return self.sample.surplus(code, reference, self._shortlist.ranker, self._settings.min_lift)
