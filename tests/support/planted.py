"""The paper's four real and four fake hypotheses, written for the planted shop.

They are rebuilt from the paper's text, without its tables. The text names the real rules and
the structural confound; the other fakes stand for its threats of prevalence, base rate and shortcut.
"""

import random

from agent.data.shop import BRANDS, REGIONS


def _source(scope, restriction, setup=""):
    return f"def in_scope(x):\n    return {scope}\n\n\ndef apply(x):\n{setup}    return {restriction}\n"


def _coverage():
    """For each region, a different 60% of the brands, and so about 60% of the promoted items."""
    rng = random.Random(0)
    return {region: sorted(BRANDS, key=lambda _: rng.random())[: len(BRANDS) * 3 // 5] for region in REGIONS}


REAL = {
    "complement": _source('x.last.category == "phone"', 'items.where(category="case", brand=x.last.brand)'),
    "brand_loyalty": _source('x.user.membership == "club"', 'items.where(brand=x.top("brand"))'),
    "category_loyalty": _source('x.user.channel == "search"', 'items.where(category=x.top("category"))'),
    "holiday": _source("x.now.month == 12", 'items.where(category="decorations")'),
}

FAKE = {
    # Prevalence: true of everybody, so it says nothing about anybody.
    "bestsellers": _source("True", "items.all().top(30)"),
    # Base rate: the scope does as the population does.
    "idle_scope": _source('x.user.device == "tablet"', "items.all().top(10)"),
    # Shortcut: it looks personal, but all its hits come from popularity.
    "popularity_shortcut": _source(
        "True",
        "items.all().top(last) - items.all().top(first)",
        '    ranks = {"18-29": (1, 4), "30-44": (4, 10), "45-59": (10, 20), "60+": (20, 40)}\n'
        "    first, last = ranks[x.user.age_band]\n",
    ),
    # The campaign lifts every promoted item; the region has nothing to do with it.
    "structural_confound": _source(
        'x.user.campaign == "spring"',
        'items.where(category="garden", brand=coverage[x.user.region])',
        f"    coverage = {_coverage()!r}\n",
    ),
}

EXPECTED = {
    "complement": "unit-specific",
    "brand_loyalty": "unit-specific",
    "category_loyalty": "unit-specific",
    "holiday": "glocal",
    "bestsellers": "global-prevalence",
    "idle_scope": "global-prevalence",
    "popularity_shortcut": "reject",
    "structural_confound": "reject",
}

HYPOTHESES = {name: (code, EXPECTED[name]) for name, code in (REAL | FAKE).items()}
"""Name to (source, right verdict). The sources fit the shop of any seed."""
