"""Reasons say what to fix, and repeat nothing from the data."""

import pytest

from tests.support.sandbox_shop import HISTORIES, hypothesis, refusal, shop


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def apply(x)\n    pass", "line 1: syntax error: expected ':'"),
        ("def apply(x):\npass", "line 2: syntax error: expected an indented block"),
        ("return 1", "line 1: syntax error: 'return' outside function"),
        ("apply = '\ud800'", "syntax error"),
        ("def in_scope(x): return True", "must define a function apply"),
        ("import numpy", "line 1: cannot import 'numpy'"),
        ("try:\n    import random\nexcept:\n    pass", "cannot import 'random'"),
        ("limit = other + 1", "NameError on line 1: name 'other' is not defined"),
        ("#" * 200_000, "longer than 100,000 characters"),
        (hypothesis("return [x.last.item]"), "must return a set of items, such as"),
        (hypothesis("pass"), "not NoneType"),
        (hypothesis("x.last.Brnd"), "line 2: unknown event column 'Brnd'; did you mean 'brand'?"),
        (hypothesis("x.user.mail"), "unknown user column 'mail'; did you mean 'email'?"),
        (hypothesis("x.histroy"), "did you mean 'history'?"),
        (hypothesis("x.top('genre')"), "did you mean 'genres'?"),
        (hypothesis("items.were(brand=1)"), "did you mean 'where'?"),
        (
            hypothesis("items.where(rating=1)"),
            "unknown item column 'rating'; choose from brand, price, genres",
        ),
        (hypothesis("items.between('brand', 1, 2)"), "needs a numeric column"),
        (hypothesis("items.matching('price', 'low')"), "needs a text column"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_invalid_code_is_told_why(code, reason):
    assert reason in refusal(code)


@pytest.mark.parametrize(
    ("body", "summary"),
    [
        ("len(items.all())", "an item set cannot be counted"),
        ("x.last in items.all()", "an item set cannot be counted"),
        ("items.all() or items.none()", "an item set cannot be counted"),
        ("items.all() - x.history", "wrap events or ids in items.of"),
        ("items.where(brand=x.last)", "items.where takes COLUMN=value"),
        ("items.chosen_with(x.last, 5000)", "at most 1000"),
        ("items.all().top(-1)", "whole number"),
        ("x.last.price = 0", "has no setter"),
        ("x.history.append(1)", "'tuple' object has no attribute 'append'"),
        ("None > 1", "TypeError on line 2: '>' not supported between instances of 'NoneType' and 'int'"),
        ("x.history[9]", "IndexError on line 2: tuple index out of range"),
    ],
)
def test_common_mistakes_keep_their_message(body, summary):
    assert summary in shop().run(hypothesis(body), HISTORIES).failure.summary


@pytest.mark.parametrize(
    "body",
    [
        "{}[email]",
        "raise ValueError(email)",
        "int(email)",
        "getattr(None, email)",
        "eval(email)",
        "raise type(email, (Exception,), {'__module__': 'builtins'})",
        "len(type(email, (), {})())",
    ],
)
def test_a_failure_summary_holds_no_data(body):
    code = hypothesis(f"email = x.user.email\n{body}")
    failure = shop().run(code, HISTORIES.take(HISTORIES.offsets[:1] + 1)).failure
    assert "line 3" in failure.summary
    assert "secret" not in failure.summary


@pytest.mark.parametrize(
    "body",
    [
        "getattr(x, email)",
        "getattr(x.last, email)",
        "x.top(email)",
        "items.where(**{email: 1})",
        "__import__(email)",
        "return type(email, (), {})()",
        "raise items.of.__globals__['Stop']('syntax', email)",
        "raise items.of.__globals__['Stop'](email)",
    ],
)
def test_a_reason_holds_no_data(body):
    assert "secret" not in refusal(hypothesis(f"email = x.user.email\n{body}"))
