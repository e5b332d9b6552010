"""A plain rule is run in parts. That must give what running it whole gives."""

from itertools import islice

import numpy as np
import pytest

from agent.engine.ledger import schedule_for
from agent.engine.options import RunOptions
from agent.engine.vault import Vault
from agent.hypotheses.grammar import code_of
from agent.hypotheses.parts import plain_parts
from agent.hypotheses.restrictions import Restrictions
from sandbox import RAISED, Interpreter
from tests.support.rules import random_rules
from tests.support.shops import regional_taste, shop

AWKWARD = [
    code_of("x.last.size > 2 and x.top('kind') != 'k1'", "items.where(size=x.last.size + 1)"),
    code_of("x.last.size is not None", "items.between('size', x.last.size, 9) - items.of(x.history)"),
    code_of("x.now.hour < 9", "items.of('i3') | items.of(x.last)"),
    code_of(
        "len(x.history) > 3", "items.chosen_with(x.history[-2:], 5) & items.where(kind=x.top('kind', 2))"
    ),
    code_of("True", "(items.where(size=[e.size for e in x.history]) - items.of(x.history)).top(7)"),
    code_of("True", "items.where(size=[e.size for e in x.history])"),
    code_of("True", "items.of('i3')"),
    code_of("x.now.hour % 2", "items.where(size=len(x.history) % 3)"),
    code_of("x.top('tags') == 'b'", "items.where(size=x.top('size', 2))"),
    code_of("True", "items.where(tags=x.top('tags', 2)) - items.where(tags=x.top('tags'))"),
    code_of("True", "items.where(tags=[e.tags for e in x.history])"),
    code_of("True", "items.where(item=x.top('item', 2))"),
]


def test_parts_give_the_sets_and_the_failures_of_the_whole_rule():
    events, items, users = shop(regional_taste, users=300)
    items["size"] = [None if n % 7 == 0 else n % 5 for n in range(len(items))]
    items["tags"] = [
        None if n % 4 == 0 else "|".join("abcdefg"[n % 6 :][: 1 + n % 3]) for n in range(len(items))
    ]
    options = RunOptions.of(events, items, users, proposer="search")
    dataset = options.load()
    vault = Vault(dataset, schedule_for(dataset.population, 1))
    task = vault.task(Interpreter.local(), options.data, options.settings)
    evaluator, units = task.evaluator, vault.histories(20, 280)
    everything = np.arange(len(units)), np.arange(evaluator.catalogue.size)
    failures = 0
    for code in AWKWARD + [rule.code for rule in islice(random_rules(task.grammar, 0), 60)]:
        output = evaluator.sandbox.run(code, units.histories)
        whole = Restrictions.from_output(evaluator.catalogue, output, units.folds)
        sets, raised = evaluator.from_parts(code, units)
        assert raised == np.count_nonzero(output.choice == RAISED), code
        assert (sets.in_scope == whole.in_scope).all(), code
        assert (sets.contains(*everything) == whole.contains(*everything)).all(), code
        failures += raised
    assert failures


@pytest.mark.parametrize(
    "code",
    [
        code_of("True", "items.__class__.all(items)"),
        code_of("(seen := 1)", "items.all()"),
        code_of("[1 for x.last.kind in (1,)]", "items.all()"),
        code_of("any(e for e in x.history)", "items.all()"),
        code_of("setattr(items, 'a', 1)", "items.all()"),
        code_of("x.top('kind', 2).append(1)", "items.all()"),
        "seen = []\n" + code_of("seen", "items.all()"),
        "def apply(x=print(1)):\n    return items.all()\n",
        code_of("'%r' % x.last < 'a'", "items.all()"),
    ],
)
def test_code_that_could_keep_state_gets_an_instance_of_its_own(code):
    assert plain_parts(code, "items") is None
