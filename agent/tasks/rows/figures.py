"""A finding as people say it: who, how many, and their rate against everyone's."""

from typing import Any, cast

import numpy as np

from agent.data.dataset import Population
from agent.data.names import words_of
from agent.data.outcome import Outcome
from agent.data.privacy import MIN_SHARERS
from agent.hypotheses.claims import phrases_of
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.restrictions import Restrictions
from agent.log.events import Known, Topic
from agent.log.patterns import Pattern
from agent.tasks.rows.activity import MEANINGS
from agent.tasks.rows.base_rates import numbers_of
from agent.tasks.rows.population import YES
from certifier.overlap import PROFILED_UNITS
from certifier.pools import Floats
from sandbox.guest.rules import VALUE

LEAVING = {"churn", "churned", "attrition", "exited", "left"}
MOST = 0.6
EXCEPTION = 0.35
COMPARED = 2000
"""Outcomes, against which a rate by chance is counted."""


def figures_of(
    finding: Pattern, sets: Restrictions, units: OpenUnits, population: Population
) -> dict[str, Any]:
    """The fields of `Novelty` that hold them."""
    outcome, scope, values = population.outcome, np.flatnonzero(sets.in_scope), units.outcomes.item
    assert outcome
    if not len(scope):
        return {}
    who, what = phrases_of(finding.code) or (None, "as it says")
    for name, meaning in MEANINGS.items() if outcome.known else ():
        who = who and who.replace(f"whose {name} is ", f"whose {meaning} is ")
    amounts, personal = amounts_of(population, units), finding.verdict != "glocal"
    # Of two classes, people speak of the one that says yes, or is the exception.
    if outcome.focus and not personal and (outcome.focus.lower() in YES or amounts.mean() < EXCEPTION):
        rate, overall, what = amounts[scope].mean(), amounts.mean(), f"“{outcome.focus}”"
    else:
        rate = sets.contains(scope, values[scope, None]).mean()
        overall = (
            sets.contains(scope[:PROFILED_UNITS], values[:COMPARED]).mean()
            if personal
            else sets.contains(scope[:1], values).mean()
        )
    count = round(len(scope) * outcome.scale)
    usual = f"{_percent(overall)} {'by chance' if personal else 'overall'}"
    said = f"{_percent(rate)} {_verb(outcome, what)}, against {usual}"
    if outcome.kind == "number":
        said += (
            f", with a mean of {amount_words(amounts[scope].mean())} against {amount_words(amounts.mean())}"
        )
    subject = (
        f"{outcome.noun.capitalize()}s {who}".replace(" and whose ", " and ")
        if who
        else f"All {outcome.noun}s"
    )
    lead = f"{subject}:" if who is not None else f"{finding.claim} In its scope,"
    headline = f"{lead} {said} ({'about ' * (outcome.scale > 1)}{count:,} {outcome.noun}s)."
    # A rule for most rows is really about the others.
    if not personal and MOST * len(values) < len(scope) <= len(values) - MIN_SHARERS:
        rest = (overall * len(values) - rate * len(scope)) / (len(values) - len(scope))
        headline += f" Among the others, {_percent(max(rest, 0))} do."
    return {
        "headline": headline,
        "units": count,
        "reach": len(scope) / len(values),
        "rate": float(rate),
        "overall_rate": float(overall),
    }


def amounts_of(population: Population, units: OpenUnits) -> Floats:
    """Each unit's number; or 1 if its class is the one in focus, or else the commonest."""
    outcome, values = population.outcome, units.outcomes.item
    assert outcome
    if outcome.kind == "number":
        return numbers_of(population.item_columns[VALUE])[values]
    amounts: Floats = (values == population.item_ids.index(outcome.focus or outcome.classes[0])).astype(
        np.float64
    )
    return amounts


def known_sizes(population: Population, units: OpenUnits) -> dict[Topic, Known]:
    assert population.outcome
    amounts, known = amounts_of(population, units), {}
    for topic, name in population.outcome.known.items():
        numbers = numbers_of(units.histories.user_columns[name])
        _, level, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
        # Ties may straddle the edge of a fifth, so each unit stands for the mean of its equals.
        ranked, fifth = np.repeat(np.bincount(level, amounts) / sizes, sizes), max(len(numbers) // 5, 1)
        known[cast(Topic, topic)] = Known(share=ranked[-fifth:].mean(), comparison=ranked[:fifth].mean())
    return known


def amount_words(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"


def _verb(outcome: Outcome, what: str) -> str:
    leaves = LEAVING & set(words_of(outcome.name)[:2]) and what == f"“{outcome.focus}”"
    return "leave" if leaves and str(outcome.focus).lower() in YES else f"have {outcome.name} {what}"


def _percent(share: float) -> str:
    digits = 0 if 0.05 <= share <= 0.99 or share in (0, 1) else 1 if share >= 0.001 else 2
    return f"{share:.{digits}%}"
