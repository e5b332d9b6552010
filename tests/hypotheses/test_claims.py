import pytest

from agent.hypotheses.claims import OPAQUE, claim_of, name_of
from agent.hypotheses.grammar import Rule


def code(scope, chosen):
    return f"def in_scope(x):\n    return {scope}\n\ndef apply(x):\n    return {chosen}\n"


def test_a_rule_reads_as_plain_english():
    rule = code('x.last.category == "phone"', 'items.where(category="case", brand=x.last.brand)')
    assert claim_of(rule) == (
        "Users whose last item's category is “phone” next choose items with category “case” "
        "and the same brand as their last item."
    )
    assert name_of(rule) == "phone_to_case_same_brand"


@pytest.mark.parametrize(
    ("scope", "chosen", "words"),
    [
        ("True", 'items.between("price", 5, 1e99)', "Users next choose items with price at least 5."),
        ("True", 'items.between("price", -1e99, x.last.price)', "price no higher than their last item's"),
        ("x.user.age is not None and x.user.age < 30", "items.all()", "Users whose age is under 30 next"),
        (
            "True",
            "items.where(a=1) & items.where(b=2) - items.of(x.history)",
            "new to them, with a 1 and b 2.",
        ),
        (
            "True",
            "items.where(a=1).top(5) & items.where(b=2)",
            "(among the 5 most popular of those with a 1) and",
        ),
        (
            "x.now.minute % 2 == 0",
            "items.where(a=1) | items.where(b=2)",
            "for whom `x.now.minute % 2 == 0` holds",
        ),
        ("True", "items.where(a=1) - items.where(b=2)", "with a 1 and that are not (items with b 2)"),
        (
            "True",
            "items.where(a=1) | items.like(x.last, 5)",
            "(either with a 1; or among the 5 most like their last item)",
        ),
        ("True", "(items.all() - items.where(a=1)) & items.where(b=2)", "not (items with a 1) and with b 2"),
        (
            "True",
            "items.all() - (items.where(a=1) - items.of(x.history))",
            "(items that are new to them, with a 1)",
        ),
        ("True", "items.where(a={e.a for e in x.history[-3:]})", "with the a of any of their last 3 items"),
        ("True", "items.where(a={e.a for e in x.history if e.b})", "in `items.where("),
    ],
)
def test_wording(scope, chosen, words):
    assert words in claim_of(code(scope, chosen))


def test_each_part_of_the_grammar_has_words_of_its_own(briefing):
    conditions, terms = briefing.grammar.conditions, briefing.grammar.terms
    rules = [Rule((c,), terms[:1]) for c in conditions] + [Rule((), (t,), unseen=True) for t in terms]
    claims = [claim_of(rule.code) for rule in rules]
    assert [c for c in claims if "`" in c or "see the code" in c or "e+99" in c or not c.isprintable()] == []
    assert len(set(claims)) == len(rules)
    assert all(name_of(rule.code).replace("_", "").isalnum() for rule in rules)


@pytest.mark.parametrize(
    "source",
    [
        "",
        "def (",
        "\0",
        "\ud800",
        "(" * 9999,
        code("True", "1+" * 9999 + "1"),
        code("True", "items.all()") + "items = 1",
        "def apply(x):\n    a = [1]\n    a.append(2)\n    return items.where(a=a)",
        "e = 1\ndef apply(x):\n    return items.where(a=[e.a for e in x.history])",
        "a = 1\n" + "a = (a, a)\n" * 99 + code("True", "items.where(a=a)"),
    ],
    ids=range(10),
)
def test_code_that_is_not_understood_is_not_described(source):
    assert (claim_of(source), name_of(source)) == (OPAQUE, "rule")


@pytest.mark.parametrize(
    ("scope", "chosen", "words", "name"),
    [
        ("x.age is None", 'outcomes.of("yes")', "whose age is blank", "age_blank_to_yes"),
        ('has(x.text, "£")', 'outcomes.of("spam")', "whose text has “£”", "has_pound_sign_to_spam"),
        ("x.tenure < 6", "outcomes.above(100)", "an outcome above 100", "tenure_under_6_to_above_100"),
        ("True", "outcomes.of(x.hat)", "equal to their hat", "own_hat"),
    ],
)
def test_a_rule_about_an_outcome_is_put_in_words(scope, chosen, words, name):
    assert words in claim_of(code(scope, chosen)) and name_of(code(scope, chosen)) == name
