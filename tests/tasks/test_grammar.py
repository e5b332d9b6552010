"""Mining reads the grammar with NumPy and hypotheses run it in the sandbox: the two must agree."""

import numpy as np
import pandas as pd
import pytest

from agent.data.options import DataOptions
from agent.engine.ledger import schedule_for
from agent.engine.options import RunOptions
from agent.engine.vault import Vault
from agent.hypotheses.grammar import Rule
from agent.log.events import Settings
from agent.tasks.goal import Goal
from sandbox import RAISED, Interpreter
from tests.support.tables import customers, orders

AWKWARD = ['say "hi"', "back\\slash", "it's", '") or print("x', "é\u2028ü", None]


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(
        {
            "item_id": range(80),
            "brand": rng.choice(np.array(AWKWARD, object), 80),
            "genres": rng.choice(np.array(["war|drama", "drama", "crime|war", "music", None], object), 80),
            "price": np.where(rng.random(80) < 0.1, np.nan, rng.lognormal(2, 1, 80).round(2)),
            "title": [f"{rng.choice(['grand', 'small'])} thing number{n}" for n in range(80)],
        }
    )
    users = pd.DataFrame(
        {
            "user_id": range(180),
            "age": rng.integers(18, 80, 180),
            "club": rng.choice(np.array(AWKWARD, object), 180),
        }
    )
    events = pd.DataFrame(
        {
            "user_id": rng.integers(200, size=3000),
            "item_id": rng.integers(80, size=3000),
            "timestamp": rng.integers(1_600_000_000, 1_700_000_000, 3000),
            "rating": rng.integers(1, 4, 3000),
        }
    )
    dataset = RunOptions.of(events, items, users).load()
    vault = Vault(dataset, schedule_for(dataset.population, 1))
    return vault.histories(0, 200), vault.task(
        Interpreter.local(), DataOptions(), Settings(proposer="search", per_round=4)
    )


def test_each_condition_selects_the_same_users_in_mining_and_in_the_sandbox(fitted):
    units, task = fitted
    histories, grammar = units.histories, task.grammar
    mined = task.segments(histories)
    assert {c.source for c in grammar.conditions} == {
        "user",
        "last",
        "top",
        "length",
        "month",
        "weekday",
        "hour",
    }
    for condition, expected in zip(grammar.conditions, mined, strict=True):
        choice = task.evaluator.sandbox.run(Rule((condition,), grammar.terms[:1]).code, histories).choice
        assert (choice != RAISED).all(), condition.code
        assert ((choice >= 0) == expected).all(), condition.code


def test_each_term_runs_and_a_constant_one_holds_the_items_that_mining_assumes(fitted):
    units, task = fitted
    everything = np.arange(task.evaluator.catalogue.size)
    assert any('\\"hi\\"' in term.code for term in task.grammar.terms)
    for term in task.grammar.terms:
        restrictions = task.evaluator.restrict(Rule((), (term,)).code, units)
        assert restrictions.in_scope.all(), term.code
        if term.constant:
            held = np.flatnonzero(restrictions.contains(np.array([0]), everything)[0])
            assert held.tolist() == sorted(task.evaluator.catalogue.select(term.family, *term.constant)), (
                term.code
            )


@pytest.mark.parametrize(
    ("goal", "named", "not_named"),
    [
        ("Who buys toys, ties and watches?", ["Toys", "Tie", "Watches"], ["To", "Who", "Toy cars"]),
        ("dresses, batteries and customer care", ["Dress", "battery"], ["Cars", "customer", ""]),
        ("the home_and_garden range", ["Home and Garden"], ["and", "garden home"]),
        ("\u8c01\u4e70\u7eff\u8336", ["\u7eff\u8336"], ["\u7ea2\u8336"]),
    ],
)
def test_a_goal_names_values_whatever_their_case_or_number(goal, named, not_named):
    assert [value for value in named + not_named if Goal(goal).holds(value)] == named


@pytest.mark.parametrize("source", ["table", "events"])
def test_conditions_about_an_outcome_agree_too(source):
    table = customers(300).assign(
        club=np.resize(np.array(AWKWARD, object), 300), tags=["a|b", "b|c", None] * 100
    )
    data = {"table": table, "outcome": "churn"} if source == "table" else {"outcome": "churn:90d"}
    options = RunOptions.of(None if source == "table" else orders(200), None, None, proposer="search", **data)
    dataset = options.load()
    vault = Vault(dataset, schedule_for(dataset.population, 1))
    task, histories = (
        vault.task(Interpreter.local(), options.data, options.settings),
        vault.histories(0, 300).histories,
    )
    for condition, expected in zip(task.grammar.conditions, task.segments(histories), strict=True):
        choice = task.evaluator.sandbox.run(Rule((condition,), task.grammar.terms[:1]).code, histories).choice
        assert (choice != RAISED).all() and ((choice >= 0) == expected).all(), condition.code
