"""Which certificates are findings, on a log where the answer is known."""

import numpy as np
import pandas as pd
import pytest

import agent
from benchmarks.validity_worlds import rule
from tests.support.runs import proposed

USERS, ITEMS, GENRES = 3000, 400, 8
SAME_GENRE = "def apply(x):\n    return items.where(genre=x.last.genre)\n"
EVEN_MINUTE = "def in_scope(x):\n    return x.now.minute % 2 == 0\n" + SAME_GENRE
TUESDAY = "def apply(x):\n    return items.of([e for e in x.history if e.time.weekday() == 1])\n"
GOLD = "def in_scope(x):\n    return x.user.tier == 'gold'\n"
GOLD_TO_RED = GOLD + "def apply(x):\n    return items.where(colour='red')\n"


@pytest.fixture(scope="module")
def log():
    """Users buy their own items again, stay in the last genre (lift 2.5), and if gold prefer red (lift 3)."""
    rng = np.random.default_rng(0)
    genre, colour = (
        rng.integers(GENRES, size=ITEMS),
        rng.choice(["red", "green", "blue", "grey", "pink"], ITEMS),
    )
    tier = rng.choice(["gold", "silver", "bronze", "none"], USERS)
    popularity = 1 / np.arange(1, ITEMS + 1) ** 0.5
    history = rng.choice(ITEMS, (USERS, 12), p=popularity / popularity.sum())
    chance = np.tile(popularity / popularity.sum(), (USERS, 1))
    np.add.at(chance, (np.arange(USERS)[:, None], history), 0.03)
    chance *= np.where(genre[history[:, -1], None] == genre, 2.5, 1)
    chance *= np.where((tier == "gold")[:, None] & (colour == "red"), 3, 1)
    outcome = np.argsort(rng.exponential(size=chance.shape) / chance)[:, :5]
    seconds = rng.integers(3e7, size=(USERS, 1)) + np.cumsum(rng.integers(3600, 4e5, (USERS, 17)), axis=1)
    events = pd.DataFrame(
        {
            "user_id": np.arange(USERS).repeat(17),
            "item_id": np.hstack([history, outcome]).ravel(),
            "timestamp": 1_600_000_000 + seconds.ravel(),
        }
    )
    items = pd.DataFrame({"item_id": range(ITEMS), "genre": [f"g{n}" for n in genre], "colour": colour})
    return events, items, pd.DataFrame({"user_id": range(USERS), "tier": tier})


def certify(log, folder, options=None, **hypotheses):
    run = agent.run(*log, hypotheses=hypotheses, out=folder, quiet=True, report=False, **options or {})
    assert all(pattern.certified for pattern in proposed(run))
    return run, {pattern.name: pattern for pattern in run.patterns}


def test_true_certificates_with_false_stories_restate(log, tmp_path):
    run, patterns = certify(
        log,
        tmp_path,
        even_minute=EVEN_MINUTE,
        tuesday=TUESDAY,
        same_genre=SAME_GENRE,
        gold_to_red=GOLD_TO_RED,
    )
    assert {name: (pattern.restates, pattern.kind) for name, pattern in patterns.items()} == {
        "even_minute": ("same_genre", None),
        "tuesday": ("baseline", None),
        "same_genre": (None, "personal"),
        "gold_to_red": (None, "segment"),
    }
    assert patterns["tuesday"].lift > 3
    assert patterns["tuesday"].added_lift == pytest.approx(1, abs=0.15)
    assert patterns["same_genre"].added_lift > 1.5
    assert all(finding.log_e_added > np.log(20) and finding.new_to_ranker for finding in run.findings)
    assert not patterns["gold_to_red"].exclusive
    again = run.finished.known["buying again"]
    assert again.share > 3 * again.comparison


def test_a_placebo_scope_gives_way_to_its_simplification_which_is_certified_itself(log, tmp_path):
    run, patterns = certify(log, tmp_path, even_minute=EVEN_MINUTE)
    [finding] = run.findings
    assert (finding.code, finding.derived_from) == (SAME_GENRE, ("even_minute",))
    assert patterns["even_minute"].restates == finding.name
    *_, registered, shortlisted, reserve, _, _ = run.events
    assert registered.proposal.name in shortlisted.shares and finding.name in reserve.bettors


def test_a_broad_rule_restates_the_sharp_one_behind_it(log, tmp_path):
    broad = GOLD_TO_RED.replace("'red'", "['red', 'blue']")
    _, patterns = certify(log, tmp_path, broad=broad, sharp=GOLD_TO_RED)
    assert (patterns["broad"].restates, patterns["sharp"].restates) == ("sharp", None)


def test_a_rule_for_each_value_folds_into_one(log, tmp_path):
    family = {f"g{n}": rule(f"items.where(genre='g{n}')", f"x.last.genre == 'g{n}'") for n in range(7)}
    run, patterns = certify(log, tmp_path, **family)
    [finding] = run.findings
    assert finding.claim == "Users next choose items with the same genre as their last item."
    assert set(finding.derived_from) == set(family)
    assert {patterns[name].restates for name in family} == {finding.name}


def test_search_follows_the_leads_to_both_rules_and_reports_nothing_else(log, tmp_path):
    run = agent.run(*log, proposer="search", rounds=3, per_round=2, out=tmp_path, quiet=True, report=False)
    assert sorted(finding.claim for finding in run.findings) == [
        "Users next choose items with the same genre as their last item.",
        "Users whose tier is “gold” next choose items with colour “red”.",
    ]
    assert {finding.round for finding in run.findings} == {1}
