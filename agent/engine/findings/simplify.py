"""Makes the chosen rules few and general: families fold, and idle parts go."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import median

import numpy as np

from agent.engine.findings.choice import (
    EVEN_ODDS,
    LEAST_Z,
    MARGINAL_Z,
    NESTED_PASSES,
    Assessment,
    ChoiceModel,
    fitted,
)
from agent.engine.findings.panel import Panel
from agent.engine.findings.selection import Selection
from agent.hypotheses.families import case_of, families
from agent.hypotheses.grammar import code_of
from agent.hypotheses.reads import has_one_set, reads_user
from agent.hypotheses.rivals import Rival, parts_of, rivals_of, syntax_of
from sandbox import InvalidHypothesis

MAX_FORMS = 16
"""Of one rule, with any number of its parts left out."""
GENERAL_WEIGHT = math.log(1.25)


class Simplifier:
    def __init__(self, codes: Iterable[str], min_lift: float, min_z: float) -> None:
        self._min_lift, self._min_z = min_lift, min_z
        self._known = {syntax_of(code): code for code in codes}
        self._origins: defaultdict[str, list[str]] = defaultdict(list)
        """The rules that each one has replaced."""
        self._forms: dict[str, list[str]] = {}
        self.idle: dict[str, str] = {}
        """The part that each simplified rule did not need."""

    def condense(self, selection: Selection, contenders: list[str], trusted: set[str]) -> None:
        """All the steps. A `trusted` rule may join a family however little it gains."""
        self._fold(selection, trusted)
        self._generalise(selection, contenders)
        self.simplify(selection, selection.chosen)
        # Simplified rules may make a family, which may then be simplified in turn.
        before = selection.chosen
        self._complete(selection)
        self._fold(selection, trusted)
        self.simplify(selection, [code for code in selection.chosen if code not in before])

    def simplify(self, selection: Selection, codes: list[str]) -> None:
        """Replace each rule by the best simplification that it fails to beat, for as long as there is one."""
        for code in sorted(codes, key=selection.cost, reverse=True):
            while code in selection.chosen:
                rest = selection.without(code)
                met = self.challenges(selection, code, rest)
                # An alternative makes a rule more general, so it needs less to stay than a condition does.
                bars = {
                    r: LEAST_Z if is_narrower(selection.panel, r.code, code) else self._min_z for r in met
                }
                if not (unbeaten := [r for r in met if not met[r][1].adds(self._min_lift, bars[r])]):
                    break
                best = min(
                    unbeaten,
                    key=lambda r: met[r][1].gain * (met[r][1].z > 0) - selection.assess(r.code, rest).gain,
                )
                self._origins[best.code].append(code)
                self.idle[code], selection.model, code = best.left_out, met[best][0], best.code
        self._prune(selection)

    def simplified_from(self, code: str) -> list[str]:
        """The rules that this one has replaced, and those that it generalises."""
        return self._origins.get(code, []) + [rule for rule, forms in self._forms.items() if code in forms]

    def rivals(self, code: str) -> list[Rival]:
        return [Rival(rival.left_out, self._as_known(rival.code)) for rival in rivals_of(code)]

    def challenges(
        self, selection: Selection, code: str, rest: ChoiceModel
    ) -> dict[Rival, tuple[ChoiceModel, Assessment]]:
        """For each simplification: `rest` with it, and how the rule fares against that."""
        rivals = self.rivals(code)
        selection.panel.covers([rival.code for rival in rivals])
        models = {
            r: selection.beside(rest, r.code) for r in rivals if self._is_condition(selection, code, r, rest)
        }
        panel, met = selection.panel, {}
        for rival, model in models.items():
            beyond = ~panel.cover(rival.code) if is_narrower(panel, rival.code, code) else np.True_
            met[rival] = model, model.assess(panel.cover(code) & beyond)
        return met

    def _generalise(self, selection: Selection, contenders: list[str]) -> None:
        """Choose again, simplest first, or the fragments of a general rule would leave nothing for it."""
        originals = selection.chosen
        self._forms |= {code: self._wider_forms(selection.panel, code) for code in originals}
        parts = {form: parts_of(form) for code in originals for form in (code, *self._forms[code])}
        parts |= {code: 0 for code in contenders if not parts_of(code)}
        selection.model = selection.without(*originals)
        for most in sorted(set(parts.values())):
            selection.extend([code for code, count in parts.items() if count <= most])
        for code in originals:
            self._restore(selection, code)
        selection.model.refit(passes=2)
        selection.model.refit(selection.chosen, passes=NESTED_PASSES)
        self._prune(selection)

    def _complete(self, selection: Selection) -> None:
        """If "tea, then tea" is behind a chosen rule, try it for every value, and fold those that hold."""
        members: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for code in selection.chosen:
            for case in filter(None, map(case_of, (code, *self._forms.get(code, ())))):
                if not case.among_tags and case.subject in case.general_items:
                    members[case.subject, case.general_items].append(code)
        for (subject, items), codes in members.items():
            old = [c for c in selection.chosen if c in (*codes, self._as_known(code_of("True", items)))]
            conditions = (c.code for c in selection.panel.task.grammar.conditions)
            cases = [self._as_known(code_of(c, items)) for c in conditions if c.startswith(f"{subject} == ")]
            selection.panel.covers(cases)
            rest = selection.without(*old)
            held = [
                c
                for c in cases
                if (a := selection.assess(c, rest)).adds(self._min_lift) and a.gain > EVEN_ODDS
            ]
            for folded, _ in families(held):
                selection.model = selection.beside(rest, folded := self._as_known(folded))
                self._origins[folded] += codes
                selection.extend(old)

    def _fold(self, selection: Selection, trusted: set[str]) -> None:
        """A family shares one weight and one test, so a weak or doubtful rule must not ride along in it."""
        for _, family in list(families(selection.chosen)):
            weights = selection.model.log_weights
            credible = [
                c
                for c in family
                if c in trusted or selection.assess(c, selection.without(c)).gain > EVEN_ODDS
            ]
            usual = median(weights[code] for code in credible) if credible else 0
            for folded, members in families(
                code for code in credible if usual / 2 < weights[code] < usual * 2
            ):
                selection.model = selection.beside(selection.without(*members), self._as_known(folded))
                self._origins[self._as_known(folded)] += members

    def _wider_forms(self, panel: Panel, code: str) -> list[str]:
        forms = [code]
        for form in forms:
            found = list(dict.fromkeys(rival.code for rival in self.rivals(form) if reads_user(rival.code)))
            found = [rival for rival in found if rival not in forms][: MAX_FORMS - len(forms)]
            panel.covers(found)
            forms += [
                r for r in found if not is_narrower(panel, r, form) and self._holds_alone(panel, r, form)
            ]
        return forms[1:]

    def _restore(self, selection: Selection, code: str) -> None:
        """Put back a rule whose halves, such as "then a case" and "then its brand", hold only through it."""
        chosen = selection.chosen
        forms = [form for form in self._forms[code] if form in chosen]
        if not forms:
            return
        fragments = [rule for rule in chosen if set(self._forms.get(rule, ())) & set(forms)]
        alone = selection.beside(selection.without(*dict.fromkeys(forms + fragments)), code)
        if needless := [form for form in forms if not selection.assess(form, alone).adds()]:
            selection.model = selection.beside(selection.without(*needless), code)

    def _prune(self, selection: Selection) -> None:
        """A general rule adds nothing to fragments that cover all of it. It stays if it kept a weight."""
        weights, forms = selection.model.log_weights, {form for of in self._forms.values() for form in of}
        general = {code for code in selection.chosen if code in forms and weights[code] > GENERAL_WEIGHT}
        # In a joint fit the prior alone gives it one.
        selection.prune(selection.chosen, spared=() if selection.panel.baseline.exhaustive else general)

    def _as_known(self, code: str) -> str:
        """As it was first written."""
        return self._known.setdefault(syntax_of(code), code)

    def _holds_alone(self, panel: Panel, rival: str, code: str) -> bool:
        """With one outcome each, other rules can overrule a wider form. It then fits, but is not true."""
        if not panel.baseline.exhaustive:
            return True
        claimed = panel.cover(rival) & (np.True_ if has_one_set(code) else ~panel.cover(code))
        return not claimed.any() or fitted(panel, [], {}, 1).assess(claimed).adds(min_z=MARGINAL_Z)

    def _is_condition(self, selection: Selection, code: str, rival: Rival, rest: ChoiceModel) -> bool:
        """Whether the part that the rival lacks says something, and so must earn its place."""
        panel = selection.panel
        if np.array_equal(panel.cover(code), panel.cover(rival.code)):
            try:
                panel.task.evaluator.restrict_checked(rival.code, panel.parts[0])
            except InvalidHypothesis:
                return False  # It only guards against a missing value.
        if not self._holds_alone(panel, rival.code, code):
            return False
        if rival.with_own_items and not panel.baseline.few_repeats:
            # The baseline weighs own items apart. If they are most of the hits, they hide the rule's lift.
            return (
                selection.assess(rival.code, rest).added_lift ** 2 > selection.assess(code, rest).added_lift
            )
        return True


def is_narrower(panel: Panel, rival: str, code: str) -> bool:
    """Whether the rival holds a part of the rule's pairs, as when one side of an `or` is left out."""
    part, whole = panel.covers([rival, code])
    return bool((whole > part).any()) and not (part > whole).any()
