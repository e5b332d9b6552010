"""What a finding must beat besides the baseline: the trend, the ranker and the user's own ranker."""

import numpy as np
import pandas as pd
import pytest

import agent
from benchmarks.validity_worlds import rule
from tests.support.shops import DAY, ITEMS, KIND, POPULARITY, START, regional_taste, shop

REGIONAL = {"regional": rule("items.where(kind='k0')", "x.user.region == 'r0'")}


def certify(tables, folder, hypotheses, **options):
    return agent.run(*tables, hypotheses=hypotheses, out=folder, quiet=True, report=False, **options)


def month_of(day):
    return (START + day * DAY).astype("M8[s]").astype("M8[M]").astype(int) % 12


def test_a_trend_is_no_personal_or_segment_finding(tmp_path):
    events, items, users = shop(lambda region, day, *_: np.where(day // 30 % 12 == KIND, 10, 1))
    users["joined"] = events.groupby("user_id", sort=False).timestamp.min().dt.month_name().to_numpy()
    hypotheses = {
        "cohort": rule("items.where(kind='k3')", "x.user.joined == 'March'"),
        "april": rule("items.where(kind='k3')", "x.now.month == 4"),
        "same_kind": rule("items.where(kind=x.last.kind)"),
    }
    run = certify((events, items, users), tmp_path, hypotheses)
    assert {finding.kind for finding in run.findings} <= {"season"} and run.patterns[1].lift > 2
    assert run.finished.known["trend"].share > 1.3 * run.finished.known["trend"].comparison


def test_twelve_monthly_rules_are_one_season(tmp_path):
    tables = shop(
        lambda region, day, last, step: np.where((month_of(day) == KIND) & (step > 6), 5, 1), pace=0.3
    )
    months = {f"m{m}": rule(f"items.where(kind='k{m}')", f"x.now.month == {m + 1}") for m in range(12)}
    [finding] = certify(tables, tmp_path, months).findings
    assert finding.kind == "season" and len(finding.derived_from) >= 10
    assert "in March, those with kind “k2”" in finding.claim


def test_a_range_that_only_one_region_can_buy_says_so(tmp_path):
    tables = shop(lambda region, *_: np.where((region > 0) & (KIND == 0), 0, 1))
    [finding] = certify(tables, tmp_path, REGIONAL).findings
    assert (
        finding.kind == "segment" and finding.exclusive and "ever chose these items" in finding.row()["note"]
    )


def test_co_occurrence_is_no_finding_and_the_rule_behind_it_explains_the_ranker(tmp_path):
    taste = np.random.default_rng(1).integers(12, size=(2000, 1))
    tables = shop(lambda *_: np.where(taste == KIND, 30, 1), events=24)
    near = {"near": rule("items.chosen_with(x.history, 10)")}
    scoped = {"scoped": rule("items.chosen_with(x.history, 10)", "x.user.region == 'r0'")}
    run = certify(tables, tmp_path / "alone", near | scoped)
    assert [pattern.restates for pattern in run.patterns] == ["ranker", "ranker"]
    [finding] = certify(
        tables, tmp_path / "both", near | {"kind": rule("items.where(kind=x.top('kind'))")}
    ).findings
    assert finding.name == "kind" and finding.ranker_lift**2 < finding.added_lift


@pytest.fixture(scope="module")
def regional():
    return shop(regional_taste, users=1000)


def scores(tables, knows_the_rule):
    _, items, users = tables
    region = users.region.str[1:].astype(int).to_numpy()[:, None]
    score = POPULARITY * (regional_taste(region) if knows_the_rule else np.ones((len(users), 1)))
    pairs = {"user_id": users.user_id.repeat(ITEMS), "item_id": np.tile(items.item_id, len(users))}
    return pd.DataFrame(pairs | {"score": score.ravel()}).reset_index(drop=True)


@pytest.mark.parametrize("knows_the_rule", [False, True])
def test_a_finding_is_new_only_to_a_ranker_that_lacks_it(regional, tmp_path, knows_the_rule):
    [finding] = certify(regional, tmp_path, REGIONAL, against=scores(regional, knows_the_rule)).findings
    assert finding.new_to_ranker is not knows_the_rule and finding.added_lift > 2


def test_what_the_scores_miss_is_counted_and_a_replay_needs_the_same_scores(regional, nxn, tmp_path):
    frame = scores(regional, True)[100 * ITEMS :].query("item_id != 'i1'")
    odd = pd.DataFrame(
        [("nobody", "i1", 1), ("u500", "nothing", 1), ("u500", "i2", None)], columns=frame.columns
    )
    path = tmp_path / "scores.csv"
    pd.concat([frame, odd]).to_csv(path, index=False, sep=";")
    run = certify(regional, tmp_path / "run", REGIONAL, against=path)
    against = run.started.against
    assert (against.missing_users, against.unknown_users, against.unknown_items, against.unusable) == (
        100,
        1,
        1,
        1,
    )
    assert 0 < against.missing_choices < against.choices / 20
    assert run.findings[0].new_to_ranker is False
    assert agent.replay_run(run.path, *regional).seal == run.seal
    with pytest.raises(agent.UserError, match="not the scores"):
        agent.replay_run(run.path, *regional, against=frame[1:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[: 300 * ITEMS], "scores for 300 of the run's 1,000 users"),
        (lambda frame: frame.query("item_id == 'i1'"), "Score more items"),
        (lambda frame: frame.assign(item_id="x" + frame.item_id), "240,000 an unknown item"),
        (lambda frame: frame.drop(columns="score"), "needs a header with user_id, item_id and score"),
        (lambda frame: frame.assign(score="high"), "must hold numbers"),
    ],
)
def test_scores_that_cover_too_little_are_refused_before_a_run_begins(regional, tmp_path, change, message):
    with pytest.raises(agent.UserError, match=message):
        certify(regional, tmp_path / "run", REGIONAL, against=change(scores(regional, True)))
    assert not (tmp_path / "run" / "run.jsonl").exists()


def test_a_story_is_told_once_and_a_variant_that_adds_is_not_said_to_restate(tmp_path):
    taste = np.random.default_rng(1).integers(12, size=(2000, 1))
    tables = shop(
        lambda region, day, last, _: np.where(taste == KIND, 8, 1) * np.where(KIND[last] == KIND, 6, 1)
    )
    both = {"last": rule("items.where(kind=x.last.kind)"), "usual": rule("items.where(kind=x.top('kind'))")}
    run = certify(tables, tmp_path, both, holdout="last:1")
    [finding], [variant] = run.findings, [pattern for pattern in run.certified if not pattern.is_finding]
    assert variant.restates == "unproven" and variant.added_lift_interval[0] > 1.1
    assert f"the story of {finding.name}" in variant.note


def test_where_people_buy_again_a_rule_about_new_items_is_judged_on_those(tmp_path):
    def weights(region, day, last, _):
        return np.where(np.arange(ITEMS) == last, 60, np.where(KIND[last] == KIND, 2, 1))

    new = {"new": rule("items.where(kind=x.last.kind) - items.of(x.history)")}
    pattern = certify(shop(weights, users=3000), tmp_path, new, holdout="last:1").patterns[0]
    assert pattern.certified and pattern.lift > 1.3
    assert pattern.hits < pattern.support / 5


def test_a_general_rule_and_a_group_in_which_it_is_stronger_are_both_findings(tmp_path):
    tables = shop(lambda region, day, last, _: np.where(KIND[last] == KIND, np.where(region == 0, 25, 3), 1))
    same = "items.where(kind=x.last.kind)"
    both = {"all": rule(same), "r0": rule(same, "x.user.region == 'r0'")}
    assert {p.name for p in certify(tables, tmp_path, both, holdout="last:1").findings} == set(both)


def test_each_listed_value_must_earn_its_place(regional, tmp_path):
    padded = {"padded": rule("items.where(kind=['k0', 'k1'])", "x.user.region in ('r0', 'r1')")}
    [finding] = certify(regional, tmp_path, padded).findings
    assert finding.claim == "Users whose region is “r0” next choose items with kind “k0”."


def test_a_family_is_completed_and_keeps_to_the_values_for_which_it_holds(tmp_path):
    tables = shop(lambda region, day, last, _: np.where((KIND[last] == KIND) & (KIND < 3), 12, 1), users=4000)
    one = {"one": rule("items.where(kind='k0')", "x.last.kind == 'k0'")}
    [finding] = certify(tables, tmp_path, one, holdout="last:1").findings
    assert finding.claim.startswith(
        "Users whose last item's kind is “k0” or “k1” or “k2” next choose items with the same"
    )
