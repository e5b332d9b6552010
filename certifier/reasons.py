"""Why a verdict is what it is. A reason travels as data, and becomes words only to be shown."""

from dataclasses import dataclass, field

WORDING = {
    "glocal": "these users choose this set more than users at large",
    "unit-specific": "each user's own set fits them better than it fits other users, in scope or not",
    "no_comparison": "one set for nearly everyone: there is nobody to compare them with",
    "no_lift": "no lift: surely under {min_lift:.4g} against the whole population",
    "under_floor": "no lift beyond the {floor:.2f} that used-up choices alone would give",
    "confound": "a lift without a mechanism (structural confound): the sets fit other in-scope units as "
    "well; try one constant set, or split the scope",
    "no_mechanism": "no lift: surely under {min_lift:.4g} against other in-scope units",
    "clock": "a clock explains it: the lift is surely under {least:.2f} against contemporaries",
    "maybe_clock": "a clock may explain it: too little evidence against contemporaries",
    "empty_scope": "no unit in scope",
    "only_significance": "only significance passed: try one constant set, or split the scope",
    "only_mechanism": "only the mechanism test passed: the scope does not choose these more than others do",
    "few_hits": "few hits: {hits} in {units} units",
    "weak_effect": "weak effect: the lift is not clearly {min_lift:.4g} or more",
    "little_evidence": "too little evidence so far for a lift of this size",
}
REMARKS = {
    "empty_share": "; empty sets for {:.0%} of the scope",
    "set_aside_after": "; set aside after {:,} users",
    "heterogeneous": "; heterogeneous: it fails for most of its users",
}
"""Figures that any reason may carry, each with a clause of its own."""


@dataclass(frozen=True)
class Reason:
    """A code, with the figures that its wording needs."""

    code: str
    figures: dict[str, int | float | str] = field(default_factory=dict)
    detail: str = ""
    """Words from elsewhere, such as the interpreter's. They are shown, and never read or compared."""

    def words(self, wording: dict[str, str] = WORDING) -> str:
        remarks = (REMARKS[name].format(value) for name, value in self.figures.items() if name in REMARKS)
        return wording[self.code].format(detail=self.detail, **self.figures) + "".join(remarks)
