"""Rules that differ only in a value are a family, and fold into one rule."""

import ast
import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from agent.hypotheses.grammar import code_of, returned_by
from sandbox.syntax import parse

FAMILY = 3
"""Fewer rules than this may share a scope or a set by accident."""


@dataclass(frozen=True)
class Case:
    """A rule whose scope is one value of one subject, such as `x.last.category == "tea"`."""

    code: str
    subject: str
    value: str
    items: ast.expr
    among_tags: bool

    @property
    def general_items(self) -> str | None:
        """Its set with the subject in the place of the value, if it names that value."""
        twin = copy.deepcopy(self.items)
        named = [
            k for k in ast.walk(twin) if isinstance(k, ast.keyword) and ast.unparse(k.value) == self.value
        ]
        for keyword in named:
            keyword.value = ast.Name(self.subject)
        return ast.unparse(twin) if named else None


def case_of(code: str) -> Case | None:
    match returned_by(code):
        case ast.Compare(subject, [ast.Eq()], [ast.Constant() as value]), items:
            return Case(code, ast.unparse(subject), ast.unparse(value), items, False)
        case ast.Compare(
            ast.Constant() as value, [ast.In()], [ast.BoolOp(ast.Or(), [tags, ast.Tuple([])])]
        ), items:
            return Case(code, ast.unparse(tags), ast.unparse(value), items, True)
    return None


def families(codes: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each folded rule, with its members. No rule is in two families."""
    groups: defaultdict[tuple[str, str, str], list[Case]] = defaultdict(list)
    for case in filter(None, map(case_of, codes)):
        if case.subject.startswith("x.now."):
            groups["season", case.subject, ""].append(case)
        elif general := case.general_items:
            groups["same value", case.subject, general].append(case)
        elif not case.among_tags:
            groups["same set", case.subject, ast.unparse(case.items)].append(case)
    for (form, subject, items), cases in groups.items():
        values = sorted(
            {case.value for case in cases}, key=lambda value: (len(value) * value.isdigit(), value)
        )
        if len(values) < (FAMILY if form == "same set" else 2):
            continue
        if form == "season":
            sets = (" | ".join(f"({ast.unparse(c.items)})" for c in cases if c.value == v) for v in values)
            items = "{" + ", ".join(f"{v}: {s}" for v, s in zip(values, sets, strict=True)) + f"}}[{subject}]"
        scope = "True" if cases[0].among_tags else f"{subject} in [{', '.join(values)}]"
        yield code_of(scope, ast.unparse(parse(items))), [case.code for case in cases]
