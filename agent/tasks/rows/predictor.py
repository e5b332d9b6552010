"""The chances of an outcome's values, from the findings and what everyone knows: a multinomial logit."""

from typing import Literal

import numpy as np
from scipy.special import softmax

from agent.data.arrays import Histories
from agent.data.dataset import Population
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.restrictions import Restrictions
from agent.log.events import Fit, Predictor
from agent.tasks.logit import fit_logit
from agent.tasks.rows.base_rates import BaseRates, Strata, known_groups
from agent.tasks.rows.figures import amounts_of
from certifier.pools import Floats, Ints, Mask

PRECISION = 0.1
MAX_CELLS = 40_000_000
"""Units × values × signals in one fit."""


def signals_of(
    cuts: dict[str, tuple[float, ...]],
    strata: Strata,
    sets: list[Restrictions],
    values: Ints,
    histories: Histories,
) -> Mask:
    """Units × `values` × signals. Those who pass one cut of a number more often may pass the others too."""
    groups, everyone = known_groups(cuts, histories), np.arange(len(histories))
    if strata.ordered:
        groups = np.column_stack([groups, *(each.in_scope for each in sets)])
    shifts = (groups[:, None, :, None] & strata.contrasts.T[None, :, None, :]).reshape(
        len(groups), strata.count, -1
    )
    return np.concatenate([shifts, *(each.contains(everyone, values)[:, :, None] for each in sets)], axis=2)


def chances_of(signals: Mask, weights: Floats) -> Floats:
    chances: Floats = softmax(signals @ weights, axis=1)
    return chances


def fit_predictor(
    rates: BaseRates, population: Population, sets: list[Restrictions], units: OpenUnits, reserve: int
) -> tuple[Predictor, Fit]:
    """On all the units. Its fit is that of weights from those before `reserve`, on the rest."""
    assert population.outcome
    strata, amounts = rates.strata, amounts_of(population, units)
    stratum = strata.of_value[units.outcomes.item]
    members = [np.flatnonzero(stratum == number) for number in range(strata.count)]
    means = np.array([amounts[rows].mean() for rows in members])
    typical = np.array(
        [
            units.outcomes.item[rows[np.abs(amounts[rows] - m).argmin()]]
            for rows, m in zip(members, means, strict=True)
        ]
    )
    plain, full = (signals_of(rates.cuts, strata, some, typical, units.histories) for some in ([], sets))

    def fit(signals: Mask, stop: int) -> Floats:
        stop, count = min(stop, MAX_CELLS // signals[0].size), signals.shape[2]
        chosen = (stratum[:stop, None] == np.arange(strata.count)).astype(np.float64)
        return fit_logit(
            signals[:stop], np.zeros(chosen.shape), chosen, np.zeros(count), np.full(count, PRECISION)
        )

    def score(signals: Mask) -> float:
        chances, truth = chances_of(signals[reserve:], fit(signals, reserve)), amounts[reserve:]
        if strata.ordered:
            return float(1 - np.square(chances @ means - truth).mean() / (truth.var() or 1))
        return (
            auc(chances @ means, truth > 0)
            if focus
            else float((chances.argmax(axis=1) == stratum[reserve:]).mean())
        )

    focus, classes = population.outcome.focus, population.outcome.classes
    values = (
        tuple(float(f"{mean:.4g}") for mean in means) if strata.ordered else (*classes, None)[: strata.count]
    )
    predictor = Predictor(values=values, known_cuts=rates.cuts, weights=tuple(fit(full, len(units)).tolist()))
    without, found = round(score(plain), 4), round(score(full), 4)
    measure: Literal["AUC", "accuracy", "R²"] = "R²" if strata.ordered else "AUC" if focus else "accuracy"
    return predictor, Fit(
        units=len(units) - reserve, measure=measure, without_findings=without, with_findings=found
    )


def auc(scores: Floats, positive: Mask) -> float:
    """The chance that a positive scores above a negative, with a tie as a half."""
    negatives, found = np.sort(scores[~positive].round(9)), scores[positive].round(9)
    below = np.searchsorted(negatives, found, "left") + np.searchsorted(negatives, found, "right")
    return float(below.mean() / (2 * len(negatives))) if len(negatives) and len(found) else 0.5
