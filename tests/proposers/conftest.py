import numpy as np
import pytest

from agent.briefing import Briefing, Lead
from agent.data.dataset import Histories
from agent.data.profile import ColumnSummary, Profile
from agent.proposers.grammar import Rule, build_grammar

AWKWARD = ['say "hi" \\', "two\nlines", "<|im_end|>", "café 日本 🙂", "] | root ::= x"]


def _column(table, name, kind, values=(), quantiles=(), missing=0.0, distinct=None):
    common = tuple((value, 0.1) for value in values)
    return ColumnSummary(table, name, kind, distinct or len(values) or 999, missing, common, quantiles)


@pytest.fixture(scope="session")
def briefing():
    """A first round on a log with every kind of column."""
    columns = (
        _column("item", "category", "text", ["phone", "case", *AWKWARD]),
        _column("item", "brand", "text", ["acme", "zenit"]),
        _column("item", "genres", "tags", ["Drama", "Comedy"], missing=0.2),
        _column("item", "price", "number", quantiles=(1, 2.5, 5, 20, 90), missing=0.1),
        _column("item", "year", "number", quantiles=(1980, 1995, 2005, 2010, 2015)),
        _column("item", "title", "text", ["Star Wars", "Star Trek"], distinct=900),
        _column("event", "rating", "number", [1, 2, 3]),
        _column("user", "home_brand", "text", ["acme", "zenit"]),
        _column("user", "balance", "number", quantiles=(-50, -5, 0, 5, 50)),
    )
    profile = Profile(5000, 1500, 15, "last:5", False, columns)
    histories = Histories(np.array([0, 2, 5]), np.zeros(5, np.int32), np.arange(5) * 10**13, {}, {})
    grammar = build_grammar(profile, histories)
    pairs = zip(grammar.conditions[::2], grammar.terms[:12], strict=False)
    leads = tuple(Lead(Rule((condition,), (term,)), 2.5, 4.0, 0.1) for condition, term in pairs)
    return Briefing(1, 20, 3, 0, None, profile, grammar, leads, ())
