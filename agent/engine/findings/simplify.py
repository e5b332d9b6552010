"""Makes the chosen rules few and general: families fold, idle parts go, and each story is told once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import median

import numpy as np

from agent.engine.findings.choice import Assessment, ChoiceModel
from agent.engine.findings.selection import Selection
from agent.hypotheses.families import families
from agent.hypotheses.grammar import UNSEEN
from agent.hypotheses.reads import personal_columns, scope_of
from agent.hypotheses.rivals import Rival, rivals_of, syntax_of
from sandbox import InvalidHypothesis

OWN_SHARE = 0.5
"""A rule tells its own story if it keeps this share of its log-weight beside any stronger rule."""


class Simplifier:
    def __init__(self, codes: Iterable[str], min_lift: float, min_z: float) -> None:
        self._bar = min_lift, min_z
        self._known = {syntax_of(code): code for code in codes}
        self.origins: defaultdict[str, list[str]] = defaultdict(list)
        """The rules that each one has replaced."""
        self.idle: dict[str, str] = {}
        """The part that each simplified rule did not need."""

    def challenges(
        self, selection: Selection, code: str, rest: ChoiceModel
    ) -> dict[Rival, tuple[ChoiceModel, Assessment]]:
        """For each simplification: `rest` with it, and how the rule fares against that."""
        rivals = [Rival(rival.left_out, self._as_known(rival.code)) for rival in rivals_of(code)]
        selection.panel.covers([rival.code for rival in rivals])
        models = {
            r: selection.beside(rest, r.code) for r in rivals if self._is_condition(selection, code, r, rest)
        }
        return {rival: (model, selection.assess(code, model)) for rival, model in models.items()}

    def fold(self, selection: Selection, is_credible: Callable[[str], bool]) -> None:
        """A family shares one weight and one test, so a weak or doubtful rule must not ride along in it."""
        weights = selection.model.log_weights
        for _, family in list(families(selection.chosen)):
            credible = [code for code in family if is_credible(code)]
            usual = median(weights[code] for code in credible) if credible else 0
            for folded, members in families(
                code for code in credible if usual / 2 < weights[code] < usual * 2
            ):
                selection.model = selection.beside(selection.without(*members), self._as_known(folded))
                self.origins[self._as_known(folded)] += members

    def simplify(self, selection: Selection, codes: list[str]) -> None:
        """Replace each rule by the best simplification that it fails to beat, for as long as there is one."""
        for code in sorted(codes, key=selection.cost, reverse=True):
            while code in selection.chosen:
                rest = selection.without(code)
                met = self.challenges(selection, code, rest)
                if not (
                    unbeaten := [rival for rival, (_, result) in met.items() if not result.adds(*self._bar)]
                ):
                    break
                best = min(
                    unbeaten,
                    key=lambda r: met[r][1].gain * (met[r][1].z > 0) - selection.assess(r.code, rest).gain,
                )
                self.origins[best.code].append(code)
                self.idle[code], selection.model, code = best.left_out, met[best][0], best.code
        selection.prune(selection.chosen)

    def _as_known(self, code: str) -> str:
        """As it was first written."""
        return self._known.setdefault(syntax_of(code), code)

    def _is_condition(self, selection: Selection, code: str, rival: Rival, rest: ChoiceModel) -> bool:
        """Whether the part that the rival lacks says something, and so must earn its place."""
        panel = selection.panel
        if np.array_equal(panel.cover(code), panel.cover(rival.code)):
            try:
                panel.task.evaluator.restrict_checked(rival.code, panel.parts[0])
            except InvalidHypothesis:
                return False  # It only guards against a missing value.
        if rival.left_out.strip("`") == UNSEEN.strip(" -") and not panel.baseline.few_repeats:
            # The baseline weighs own items apart. If they are most of the hits, they hide the rule's lift.
            return (
                selection.assess(rival.code, rest).added_lift ** 2 > selection.assess(code, rest).added_lift
            )
        return True


def stories(selection: Selection, plain: ChoiceModel, codes: list[str]) -> dict[str, list[str]]:
    """For the strongest rule of each story, its variants."""
    told: dict[str, list[str]] = {}
    for code in sorted(codes, key=lambda code: selection.cost(code) - selection.assess(code, plain).gain):
        head = next((head for head in told if _is_variant(selection, code, [head, *told[head]])), None)
        if head is None:
            told[code] = []
        else:
            told[head].append(code)
    return told


def _is_variant(selection: Selection, code: str, story: list[str]) -> bool:
    head, weights = story[0], selection.model.log_weights
    scopes = scope_of(code), scope_of(head)
    same_users = None in scopes or scopes[0] == scopes[1]
    if (
        same_users
        and personal_columns(code) & personal_columns(head)
        and weights[code] < sum(weights[c] for c in story)
    ):
        return True
    related = set(story) & set(selection.overlapping(code)) or code in selection.overlapping(head)
    return (
        bool(related)
        and weights[code] < OWN_SHARE * selection.assess(code, selection.without(code, *story)).log_odds
    )
