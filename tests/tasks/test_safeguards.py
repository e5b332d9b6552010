"""Each safeguard acts where it should, leaves honest logs alone, and can be turned off."""

import numpy as np
import pandas as pd
import pytest

import agent
from agent.cli.summary import summary
from agent.data.options import DataOptions, Sources
from agent.data.shop import planted_shop
from agent.tasks.next_items.population import load_dataset
from benchmarks import ordinary_logs as logs
from benchmarks.ordinary_logs import DAY, HOUR, NEW_YEAR
from benchmarks.validity_worlds import rule

SAME_KIND = {"same_kind": rule("items.where(kind=x.last.kind)")}
FAVOURITE = {"favourite": rule("items.where(kind=x.user.favourite)")}


def made(maker, **options):
    return maker(np.random.default_rng(7), **options)


def population(tables, **options):
    return load_dataset(Sources(*tables), DataOptions(**options)).population


@pytest.fixture
def certify(tmp_path_factory):
    def certify(tables, hypotheses, **options):
        out = tmp_path_factory.mktemp("run") / "run"
        run = agent.run(*tables, hypotheses=hypotheses, out=out, quiet=True, **{"report": False} | options)
        return run, run.patterns[0], " ".join(summary(run).split())

    return certify


@pytest.mark.parametrize("pace", [20, 600, 2 * HOUR])
def test_a_holdout_begins_a_new_sitting(certify, pace):
    tables = made(logs.visits, pace=pace)
    _, pattern, words = certify(tables, SAME_KIND)
    assert not pattern.certified and "only between sittings" in words
    _, pattern, words = certify(tables, SAME_KIND, min_gap="0")
    assert pattern.certified and "sittings" not in words


def test_a_log_of_single_visits_keeps_its_rules_under_a_label(certify):
    run, pattern, words = certify(made(logs.visits, returns=(1, 1)), SAME_KIND, report=True)
    assert pattern.is_finding and pattern.row()["within_visit"]
    assert "Within a visit: Customers" in words and "Only 0 users come back" in words
    assert "Within a visit: " in (run.path / "report.html").read_text()


def test_a_counter_of_steps_has_no_sittings():
    events, *others = made(logs.noise)
    reading = population((events.assign(time=events.groupby("user").cumcount() + 1), *others)).reading
    assert not reading.safeguards


@pytest.mark.parametrize("options", [{}, {"noisy": 0.3}, {"taste": 0.3}])
def test_columns_computed_after_the_holdout_are_left_out(options):
    assert list(population(made(logs.crm, **options)).histories.user_columns) == ["town"]


def test_other_summaries_of_the_whole_log_are_left_out():
    events, items, users = made(logs.noise)
    bought = events.merge(items).sort_values("time")
    by_user, is_first = bought.groupby("user"), (bought.kind == "k0").groupby(bought.user)
    users = users.assign(
        share=is_first.mean().round(1),
        ever=is_first.max().map({True: "yes", False: "no"}),
        top_by_spend=bought.pivot_table("price", "user", "kind", "sum").idxmax(axis=1),
        dearest=bought.sort_values("price").groupby("user").kind.last(),
        recent=by_user.kind.agg(lambda kinds: "|".join(sorted(set(kinds[-3:])))),
    )
    assert list(population((events, items, users)).histories.user_columns) == ["town"]


def test_a_leaking_column_is_named_and_can_be_kept(certify):
    tables = made(logs.crm)
    _, pattern, words = certify(tables, FAVOURITE)
    assert pattern.verdict == "invalid" and "column favourite is left out" in words
    assert certify(tables, FAVOURITE, as_is=["leaks"])[1].certified


@pytest.mark.parametrize(("taste", "share"), [(0.1, 1), (0.3, 1), (0.7, 0.4), (0.9, 1)])
def test_a_real_favourite_is_kept_and_certified(certify, taste, share):
    assert certify(made(logs.real_favourite, taste=taste, share=share), FAVOURITE)[1].certified


def test_columns_computed_before_the_holdout_are_kept():
    events, items, users = made(logs.real_favourite)
    date = pd.Timestamp(NEW_YEAR + 180 * DAY, unit="s")
    before = events[events.time < date.timestamp()].merge(items).sort_values("time").groupby("user")
    sums = {"spend": before.price.sum().round(), "orders": before.size(), "latest": before.kind.last()}
    kept = population((events, items, users.assign(**sums)), holdout=f"after:{date:%Y-%m-%d}")
    assert set(kept.histories.user_columns) == {"town", "favourite", *sums}


def test_an_event_column_that_holds_the_next_event_is_left_out():
    events, items, users = made(logs.noise)
    events = events.sort_values("time")
    kinds = items.kind.to_numpy()[events.item]
    events["upcoming"] = events.assign(kind=kinds).groupby("user").kind.shift(-1)
    events["previous"] = events.assign(kind=kinds).groupby("user").kind.shift(1)
    assert list(population((events, items, users)).histories.event_columns) == ["previous"]


def test_no_sealed_outcome_decides_which_columns_leak():
    events, items, users = made(logs.real_favourite)
    before = population((events, items, users))
    sealed = np.array(before.user_ids, int)[np.argsort(before.user_keys)[900:]]
    last = events.merge(items).sort_values("time").groupby("user").kind.last()
    users.loc[sealed, "favourite"] = last[sealed]
    assert "favourite" in population((events, items, users)).histories.user_columns


@pytest.mark.parametrize(
    "options", [{}, {"spread": 100 * DAY}, {"swapped": 0.05, "jitter": 120, "spread": 30 * DAY}]
)
def test_cloned_accounts_count_once(options):
    tables = made(logs.clones, **options)
    kept = np.array(population(tables).user_ids, int)
    assert len(set(kept % 10_000)) == 3000, "each real user, and one account of each script, stays"
    assert np.bincount(kept % 10_000).max() <= (4 if "swapped" in options else 1)
    assert len(population(tables, as_is=["clones"]).user_ids) == 3192


@pytest.mark.parametrize("what", ["bestsellers", "series", "whole series"])
def test_people_who_choose_alike_are_not_clones(what):
    events, *others = made(logs.noise)
    rng, top = np.random.default_rng(0), events.item.value_counts().index[:3]
    alike = [
        (5000 + user, item, NEW_YEAR + int(start + step * pace))
        for user, (start, pace) in enumerate(rng.uniform(DAY, (300 * DAY, 9 * DAY), (200, 2)))
        for step, item in enumerate(
            top if what == "bestsellers" else range(300, 308 + user % 9 * (what == "series"))
        )
    ]
    events = pd.concat([events, pd.DataFrame(alike, columns=events.columns)])
    assert len(population((events, *others)).user_ids) == 3200


@pytest.mark.parametrize(
    ("clock", "tick", "period"),
    [("date", DAY, 400 * DAY), ("weekday", DAY, 7 * DAY), ("time of day", 5 * HOUR, DAY)],
)
def test_a_clock_is_no_personal_rule_wherever_the_day_turns(certify, clock, tick, period):
    tables = made(logs.clock, tick=tick, period=period)
    _, pattern, words = certify(tables, SAME_KIND)
    assert (pattern.verdict, pattern.reason_code) == ("reject", "clock") and clock in pattern.clocks
    assert clock in words and (tick < DAY or "Days turn at 05:00" in words)
    assert certify(tables, SAME_KIND, as_is=["clocks"])[1].certified


def test_a_rule_that_names_its_hours_is_a_segment_rule(certify):
    menu = {"menu": rule("items.where(kind='k0')", "5 <= x.now.hour < 9")}
    assert certify(made(logs.habitual_hours), menu)[1].verdict == "glocal"


def test_a_rule_that_only_happens_to_line_up_with_the_hours_is_not(certify):
    shop = made(logs.Shop, visits=(1, 1), clicks=(6, 8))
    shop.steer(1, (shop.time % DAY // (3 * HOUR)).astype(int))
    _, pattern, _ = certify(shop.tables(), {"menu": rule("items.where(kind='k0')", "x.last.kind == 'k0'")})
    assert pattern.reason_code == "clock"


def test_a_narrow_rule_is_certified_in_a_log_with_seasons(certify):
    shop = made(logs.Shop, users=6000)
    shop.steer(0.5, (shop.time // (45 * DAY) % logs.KINDS).astype(int))
    taste = shop.rng.integers(logs.KINDS, size=6000)
    shop.steer(0.6 * (shop.user % 20 == 0), taste[shop.user])
    shop.users["club"] = np.where(shop.users.user % 20 == 0, "in", "out")
    code = rule("items.where(kind=x.last.kind)", "x.user.club == 'in'")
    _, pattern, _ = certify(shop.tables(), {"narrow": code})
    assert pattern.verdict == "unit-specific"


@pytest.mark.parametrize("seed", [16, 38])
def test_a_segment_whose_whole_holdout_follows_a_rule_is_no_leak(seed):
    """Its label fits the log's last category, but no better than it fits the event before."""
    population = load_dataset(Sources(*planted_shop(seed)), DataOptions()).population
    assert "campaign" in population.histories.user_columns
