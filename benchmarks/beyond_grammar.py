"""Hidden rules that the grammar cannot write: they need arithmetic, timing, or the meaning of names."""

import numpy as np

from benchmarks.products import THEME_OF, THEMES

KINDS = {
    "arithmetic": ("usual price", "rising prices", "spend", "variety", "earlier item"),
    "timing": ("pause", "burst", "weekends"),
    "meaning": ("theme for a segment", "theme after a theme", "same theme"),
}
FAMILY_OF = {kind: family for family, kinds in KINDS.items() for kind in kinds}


def some_kinds(rng, count):
    """The three families take turns."""
    shuffled = [rng.permutation(kinds).tolist() for kinds in KINDS.values()]
    families = np.resize(rng.permutation(len(shuffled)), count)
    return [shuffled[family].pop() for family in families]


def product_names(rng, items):
    return rng.permutation(np.resize(list(THEME_OF), items))


def budgets(rng, prices, users):
    """A log-chance that keeps each history near a price level of its own."""
    level = rng.normal(3, 0.9, users).astype(np.float32)
    return -((np.log(prices.to_numpy(np.float32)) - level[:, None]) ** 2) / np.float32(2 * 0.8**2)


def days_before_last(rng, users, events):
    """Each user has a pace, and pauses vary about it. None is short enough to make a sitting."""
    pauses = 1 + rng.lognormal(1, 0.5, (users, 1)) * rng.lognormal(0, 0.9, (users, events - 1))
    return np.hstack([np.cumsum(pauses, axis=1)[:, ::-1], np.zeros((users, 1))])


def rule(rng, kind, items, history, days, plain):
    """`days` are since 1970. `plain` is a user's value with its scope, and an item's value with its set."""
    (who, scope), (what, target) = plain
    prices, share = items.price.to_numpy()[history], rng.uniform(0.1, 0.28)
    theme, other = rng.choice(list(THEMES), 2, replace=False)
    themes = items.name.map(THEME_OF).to_numpy(str)

    def highest(words, figures):
        cut = np.quantile(figures, 1 - share, method="higher")
        return f"{words} >= {cut:.3g}", figures >= cut

    if kind == "usual price":
        width, usual = rng.uniform(0.15, 0.35), np.log(prices).mean(axis=1)
        what = f"log-price within {width:.2f} of the history's mean"
        target = np.abs(np.log(items.price.to_numpy()) - usual[:, None]) <= width
    elif kind == "rising prices":
        way, steps = rng.choice(["rose", "fell"]), np.diff(prices[:, -3:], axis=1)
        who, scope = (
            f"the last three prices {way}",
            ((steps > 0) if way == "rose" else (steps < 0)).all(axis=1),
        )
    elif kind == "spend":
        last = rng.integers(2, 5)
        who, scope = highest(
            f"the last {last} prices' share of all", prices[:, -last:].sum(axis=1) / prices.sum(axis=1)
        )
    elif kind == "variety":
        column = rng.choice(["category", "brand"])
        values = np.sort(np.unique(items[column].to_numpy(str), return_inverse=True)[1][history], axis=1)
        who, scope = highest(
            f"distinct {column} values", 1 + np.count_nonzero(np.diff(values, axis=1), axis=1)
        )
    elif kind == "earlier item":
        place, colours = rng.choice([0, -2]), items.colour.to_numpy(str)
        what, target = f"the colour of history[{place}]", colours[history[:, place], None] == colours
    elif kind == "pause":
        who, scope = highest("the last pause in days", days[:, -1] - days[:, -2])
    elif kind == "burst":
        span = rng.integers(14, 45)
        who, scope = highest(f"events in the last {span} days", (days[:, -1:] - days <= span).sum(axis=1))
    elif kind == "weekends":
        who, scope = highest("events at weekends", ((days.astype(int) + 3) % 7 >= 5).sum(axis=1))
    elif kind == "same theme":
        what, target = "the last item's theme", themes[history[:, -1], None] == themes
    else:
        what, target = str(theme), themes == theme
        if kind == "theme after a theme":
            who, scope = f"last {other}", themes[history[:, -1]] == other
    return f"{who} -> {what}", scope, target
