"""What a hypothesis adds, and what explains it if it adds nothing."""

import math

from agent.engine.findings.choice import MIN_ADDED_LIFT, ChoiceModel
from agent.engine.findings.selection import Selection
from agent.log.patterns import BASELINE, Interval, Novelty, finite_interval
from certifier.lift import Lift
from certifier.reasons import Reason


def is_explained(added: Lift, lift: float) -> bool:
    """Whether a reference leaves next to nothing of a rule, and surely takes half of its log-lift."""
    small = added.estimate is not None and added.estimate < MIN_ADDED_LIFT
    return small and added.interval[1] < max(MIN_ADDED_LIFT, math.sqrt(lift))


def interval_of(lift: Lift) -> Interval | None:
    return finite_interval(lift.interval) if lift.estimate is not None else None


def novelty_of(added: Lift, restates: str | None, *notes: Reason) -> Novelty:
    interval = interval_of(added)
    return Novelty(added_lift=added.estimate, added_lift_interval=interval, restates=restates, notes=notes)


def explained(
    code: str, lift: float, selection: Selection, plain: ChoiceModel, names: dict[str, str]
) -> Novelty | None:
    """If the selection's rules, whose `names` go by code, or the baseline explain this one."""
    added, alone = selection.assess(code).lift, selection.assess(code, plain)
    if not is_explained(added, max(lift, alone.added_lift)):
        return None
    lender = selection.explainer(code, alone.added_lift) if alone.added_lift > MIN_ADDED_LIFT else None
    if lender is None:
        return novelty_of(
            added, BASELINE, Reason("by_base_rates" if selection.panel.baseline.exhaustive else "by_baseline")
        )
    return novelty_of(added, names[lender], Reason("by_finding", {"other": names[lender]}))
