"""Certifies that a rule adds to a reference model, by betting on its surplus of hits. See docs/method.md."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from certifier import fdr
from certifier.betting import Bets
from certifier.lift import Lift
from certifier.pools import Floats, Mask
from certifier.wealth import Wealth

MAX_SCALE = 20.0
SCALED_DOWN = 0.05
"""The share of choices whose bet may be scaled down, so that the others can be scaled up."""
NEGLIGIBLE = 0.25
"""Adjusted bets with less than this share of the greatest risk have no say in the scale."""
STEPS = 32
"""Targets and variances are brought up to date so many times."""


@dataclass(frozen=True)
class Surplus:
    """One rule against one reference, with an entry for each unit. It comes from `surplus`."""

    gain: Floats
    """The bet: at least −1, with a mean of at most 0 under the null."""
    observed: Floats
    expected: Floats
    best_scale: float
    """The `scale` that would suit a later sample of such units."""

    @property
    def lift(self) -> Lift:
        """Observed hits over those that the reference expects."""
        return Lift.of(self.observed, self.expected)

    def only(self, units: Mask) -> Surplus:
        """For some of the units."""
        return Surplus(self.gain[units], self.observed[units], self.expected[units], self.best_scale)


@dataclass(frozen=True)
class Finding:
    """What `certify_findings` makes of one rule."""

    certified: bool
    log_e: tuple[float, ...]
    """One for each reference. The least is the rule's evidence."""
    lifts: tuple[Lift, ...]
    """One for each reference, with an `estimate` and a descriptive `interval`."""
    capital: tuple[float, Wealth]
    """Its share of α and its wealth, for `carried` in a later step."""


def surplus(
    weights: ArrayLike,
    inside: ArrayLike,
    choices: int = 1,
    min_lift: float = 1.1,
    scale: float = 1.0,
    explained: ArrayLike | None = None,
) -> Surplus:
    """How much more often units chose from a rule's sets than a reference, with `min_lift` added, expects.

    Args:
        weights: A row for each unit: the items that it chose, and then items drawn at random. Each entry is
            the reference's chance of that item over its chance of being drawn. 0 marks padding.
        inside: Whether the unit's set holds each of those items.
        choices: How many of the first columns are choices.
        min_lift: The weight that the rule must exceed.
        scale: Enlarges the bets, which helps where sets are small. Fix it beforehand, such as from the
            `best_scale` of other units.
        explained: For each item, how much of `inside` the reference's own terms account for. The bet is then
            on the rest alone, which matters where sets hold much of the weight. Fix its recipe beforehand.

    Returns:
        The bets, for `certify_findings`.

    Raises:
        ValueError: If the shapes differ, a weight is negative or not finite, or a setting is out of range.
    """
    weights, inside = np.asarray(weights, np.float64), np.asarray(inside)
    if weights.ndim != 2 or weights.shape != inside.shape or not 0 < choices < weights.shape[1]:
        raise ValueError(
            f"weights {weights.shape} and inside {inside.shape} must be matrices of one shape, "
            f"with the {choices} choices first and then at least one draw"
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("weights must be finite and not negative; use 0 for padding")
    if inside.dtype != bool and not np.isin(inside, (0, 1)).all():
        raise ValueError("inside must hold only True and False")
    if not (1 <= min_lift < math.inf and 0 < scale < math.inf):
        raise ValueError(f"min_lift must be at least 1 and scale positive, not {min_lift} and {scale}")
    own, hit, draws = weights[:, :choices], inside[:, :choices], weights[:, choices:]
    counts = (own > 0) / np.maximum(np.count_nonzero(own, axis=1), 1)[:, None]
    drawn_inside = np.einsum("ij,ij->i", draws, inside[:, choices:])[:, None]
    drawn = draws.sum(axis=1, keepdims=True)
    field = np.maximum(own + drawn, 1e-300)
    share = (own * hit + drawn_inside) / field
    held = min_lift * share / (1 + (min_lift - 1) * share)
    # The scale depends on the candidates as a set, not on which was chosen, so the bet stays fair.
    surprise, at_risk = hit - held, held
    if explained is not None:
        surprise, at_risk = _adjusted(
            weights * np.where(inside, min_lift, 1), inside - np.asarray(explained), choices
        )
    gain = (counts * surprise / np.maximum(at_risk, 1 / scale)).sum(axis=1)
    usual = at_risk[(own > 0) & (at_risk > (0 if explained is None else at_risk.max() * NEGLIGIBLE))]
    best = min(1 / float(np.quantile(usual, 1 - SCALED_DOWN)), MAX_SCALE) if len(usual) else 1.0
    observed, expected = ((counts * part / field).sum(axis=1) for part in (hit * drawn, drawn_inside))
    return Surplus(np.maximum(gain, -1), observed, expected, round(best, 2))


def _adjusted(weights: Floats, signal: Floats, choices: int) -> tuple[Floats, Floats]:
    """For each choice: its signal less the candidates' mean, and how far under that mean any of them lies."""
    own, draws = weights[:, :choices], weights[:, choices:]
    total = own * signal[:, :choices] + (draws * signal[:, choices:]).sum(axis=1, keepdims=True)
    mean = total / np.maximum(own + draws.sum(axis=1, keepdims=True), 1e-300)
    least = np.minimum(
        signal[:, :choices], np.where(draws > 0, signal[:, choices:], np.inf).min(axis=1, keepdims=True)
    )
    return signal[:, :choices] - mean, mean - least


def certify_findings(
    rules: Mapping[str, Sequence[Surplus]],
    alpha: float = 0.05,
    *,
    shares: Mapping[str, float] | None = None,
    stand_ins: Mapping[str, str] | None = None,
    barred: Collection[str] = (),
    part: float = 1.0,
    carried: Mapping[str, tuple[float, Wealth]] | None = None,
    earlier: int = 0,
) -> dict[str, Finding]:
    """Certify the rules that beat every one of their references, at a false discovery rate of `alpha`.

    The rules, references and shares must be fixed without these units, which must be in random order.

    Args:
        rules: By name, the rule's `surplus` against each reference.
        alpha: The false discovery rate.
        shares: By name, in any unit: how `alpha` is divided. By default, evenly.
        stand_ins: For a rule that is wanted only if another fails, the name of that other.
        barred: Rules that count as having no evidence. They may be picked after seeing the units.
        part: For a study in steps, each on new units: this step's part of `alpha`. Parts sum to 1.
        carried: By name, the `capital` with which a rule ended an earlier step.
        earlier: How many rules the earlier steps certified.

    Returns:
        The verdicts, by name.

    Raises:
        ValueError: If a rule has no reference or no positive share, or `alpha` is not between 0 and 1.
    """
    shares = dict.fromkeys(rules, 1.0) if shares is None else shares
    stand_ins = stand_ins or {}
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha}")
    if lacking := [
        name for name, tests in rules.items() if not (tests and 0 < shares.get(name, 0) < math.inf)
    ]:
        raise ValueError(f"rule {lacking[0]!r} needs at least one reference, and a positive share")
    log_shares, wealths, places = {}, {}, len(rules) + earlier
    for name, tests in rules.items():
        added = part * shares[name] / sum(shares[other] for other in rules)
        share, wealth = (carried or {}).get(name, (0, Wealth.fresh()))
        log_shares[name] = math.log(share + added)
        wealths[name] = [wealth.topped_up(added / share) if share else wealth] * len(tests)

    def passing(barred: Collection[str]) -> set[str]:
        names = [name for name in rules if name not in barred]
        evidence = [min(wealth.log_e for wealth in wealths[name]) for name in names]
        weighted = [
            log_e + log_shares[name] + math.log(places) if log_e >= -math.log(alpha) else -math.inf
            for name, log_e in zip(names, evidence, strict=True)
        ]
        found = fdr.discoveries(weighted + [math.inf] * earlier, places, alpha)
        return {names[place] for place in found if place < len(names)}

    for start, stop in pairwise(np.linspace(0, 1, STEPS + 1)):
        # A rule would be one more discovery. Not counting it leaves room for one that is barred.
        discoveries = max(len(passing(stand_ins)), 1) + earlier
        for name, tests in rules.items():
            target = max(-math.log(alpha * discoveries) - log_shares[name], -math.log(alpha))
            wealths[name] = [
                _bet(w, test, start, stop, target) for w, test in zip(wealths[name], tests, strict=True)
            ]
    # Taking evidence away never harms the guarantee, whatever decides it.
    first = passing({*barred, *stand_ins})
    certified = passing({*barred, *(name if rule in first else rule for name, rule in stand_ins.items())})
    return {
        name: Finding(
            name in certified,
            tuple(w.log_e for w in wealths[name]),
            tuple(t.lift for t in tests),
            (math.exp(log_shares[name]), Wealth.least(wealths[name])),
        )
        for name, tests in rules.items()
    }


def _bet(wealth: Wealth, test: Surplus, start: float, stop: float, log_target: float) -> Wealth:
    """On one stretch of the units. The null fixes only a mean, so stakes may use earlier units alone."""
    units = np.arange(round(start * len(test.gain)), round(stop * len(test.gain)))
    if not len(units):
        return wealth
    earlier, ones = test.gain[: units[0]], np.ones(len(units))
    variance = (1 + float(np.square(earlier).sum())) / (1 + len(earlier))
    bets = Bets(units, test.gain[units], variance * ones, test.observed[units], test.expected[units], ones)
    return wealth.after(bets, log_target, variance * (len(test.gain) - 1 - units[-1]))
