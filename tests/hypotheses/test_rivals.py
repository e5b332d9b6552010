"""A rule's simplifications, and the folding of a family."""

import pytest

from agent.hypotheses.families import families
from agent.hypotheses.grammar import code_of
from agent.hypotheses.rivals import rivals_of, syntax_of
from benchmarks.validity_worlds import rule

BRAND = "items.where(brand=x.last.brand)"


@pytest.mark.parametrize(
    "code",
    [
        rule(BRAND, "x.user.age > 40"),
        rule(f"{BRAND} | items.where(kind='a')"),
        rule(f"{BRAND}.top(5)"),
        rule(f"{BRAND} if x.user.age > 40 else items.none()"),
        rule("items.where(brand='a')", "x.last.brand == 'a'"),
        f"def apply(x):\n    if x.user.age < 40:\n        return items.none()\n    return {BRAND}",
        f"def apply(x):\n    if x.user.age < 40:\n        return {BRAND}\n    return items.none()",
    ],
)
def test_the_plain_rule_is_a_rival_however_the_extra_part_is_written(code):
    rivals = [syntax_of(rival.code) for rival in rivals_of(code)]
    assert syntax_of(rule(BRAND)) in rivals and not any(
        rival.endswith("return items.none()") for rival in rivals
    )


def test_a_guard_against_a_missing_value_is_no_part():
    assert not rivals_of(rule("items.where(a=(x.last.a or '')) if x.last.a is not None else items.none()"))


def test_co_occurrence_must_beat_its_bare_form():
    near = "items.chosen_with(x.history, 10)"
    code = f"def apply(x):\n    if x.user.age is None:\n        return items.none()\n    return {near}"
    assert [rival.code for rival in rivals_of(code)] == [rule(near).replace("\n\ndef", "\n\n\ndef")]
    assert not rivals_of(rule(near))


def test_a_family_folds_however_its_members_are_written():
    members = [
        rule("items.where(brand='a')", "x.last.brand == 'a'"),
        rule(BRAND, "x.last.brand == 'b'"),
        rule(BRAND, "x.last.brand in ('c', 'd')"),
    ]
    [(folded, found)] = families([*members, rule("items.where(brand='z')", "x.last.brand == 'e'")])
    assert found == members
    assert syntax_of(folded) == syntax_of(rule(BRAND, "x.last.brand in ['a', 'b', 'c', 'd']"))


def test_a_part_that_cannot_be_left_out_gives_no_rival():
    code = "def apply(x):\n    s = items.all()\n"
    code += "    try:\n        f()\n    except E:\n        s &= items.none()\n    return s"
    assert not rivals_of(code)


def test_a_guard_goes_with_the_part_that_it_guards():
    code = code_of("x.age is not None and x.age < 30 and x.spend > 5", "outcomes.of(1)")
    assert [r.code.splitlines()[1].strip() for r in rivals_of(code)[1:]] == [
        "return x.spend > 5",
        "return x.age is not None and x.age < 30",
    ]
