"""Makes the chosen rules few and general: families fold, and idle parts go."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import median

import numpy as np

from agent.engine.findings.choice import Assessment, ChoiceModel
from agent.engine.findings.selection import Selection
from agent.hypotheses.families import families
from agent.hypotheses.reads import reads_user
from agent.hypotheses.rivals import Rival, parts_of, rivals_of, syntax_of
from sandbox import InvalidHypothesis

MAX_FORMS = 16
"""Of one rule, with any number of its parts left out."""
GENERAL_WEIGHT = math.log(1.25)


class Simplifier:
    def __init__(self, codes: Iterable[str], min_lift: float, min_z: float) -> None:
        self._bar = min_lift, min_z
        self._known = {syntax_of(code): code for code in codes}
        self.origins: defaultdict[str, list[str]] = defaultdict(list)
        """The rules that each one has replaced."""
        self._forms: dict[str, list[str]] = {}
        self.idle: dict[str, str] = {}
        """The part that each simplified rule did not need."""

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
        return {rival: (model, selection.assess(code, model)) for rival, model in models.items()}

    def generalise(self, selection: Selection, contenders: list[str]) -> None:
        """Choose again, simplest first, or the fragments of a general rule would leave nothing for it."""
        originals = selection.chosen
        self._forms |= {code: self._simpler_forms(code) for code in originals}
        parts = {form: parts_of(form) for code in originals for form in (code, *self._forms[code])}
        parts |= {code: 0 for code in contenders if not parts_of(code)}
        selection.model = selection.without(*originals)
        for most in sorted(set(parts.values())):
            selection.extend([code for code, count in parts.items() if count <= most])
        for code in originals:
            self._restore(selection, code)
        selection.model.refit(passes=3)
        self._prune(selection)

    def simplified_from(self, code: str) -> list[str]:
        """The rules that this one has replaced, and those that it generalises."""
        return self.origins.get(code, []) + [rule for rule, forms in self._forms.items() if code in forms]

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
        self._prune(selection)

    def _simpler_forms(self, code: str) -> list[str]:
        forms = [code]
        for form in forms:
            found = (rival.code for rival in self.rivals(form) if reads_user(rival.code))
            forms += [rival for rival in dict.fromkeys(found) if rival not in forms][: MAX_FORMS - len(forms)]
        return forms[1:]

    def _restore(self, selection: Selection, code: str) -> None:
        """ "Phone, then a case" and "phone, then its brand" hold only because of the one rule with both."""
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
        selection.prune(selection.chosen, spared=general)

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
        if rival.with_own_items and not panel.baseline.few_repeats:
            # The baseline weighs own items apart. If they are most of the hits, they hide the rule's lift.
            return (
                selection.assess(rival.code, rest).added_lift ** 2 > selection.assess(code, rest).added_lift
            )
        return True
