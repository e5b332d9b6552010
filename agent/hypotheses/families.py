"""Rules that differ only in a value are a family, and fold into one rule."""

import ast
import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from agent.hypotheses.grammar import code_of, returned_by
from sandbox.syntax import parse


@dataclass(frozen=True)
class Case:
    """A rule whose scope is some values of one subject, such as `x.last.category == "tea"`."""

    code: str
    subject: str
    values: tuple[str, ...]
    items: ast.expr
    among_tags: bool = False

    @property
    def general_items(self) -> str:
        """Its set, with the subject wherever it names the scope's one value."""
        twin = copy.deepcopy(self.items)
        for node in ast.walk(twin):
            if isinstance(node, ast.keyword) and (ast.unparse(node.value),) == self.values:
                node.value = ast.Name(self.subject)
        return ast.unparse(twin)


def case_of(code: str) -> Case | None:
    match returned_by(code):
        case ast.Compare(subject, [ast.Eq()], [ast.Constant() as value]), items:
            return Case(code, ast.unparse(subject), (ast.unparse(value),), items)
        case ast.Compare(
            subject, [ast.In()], [ast.List(values) | ast.Tuple(values) | ast.Set(values)]
        ), items:
            return Case(code, ast.unparse(subject), tuple(map(ast.unparse, values)), items)
        case ast.Compare(
            ast.Constant() as value, [ast.In()], [ast.BoolOp(ast.Or(), [tags, ast.Tuple([])])]
        ), items:
            return Case(code, ast.unparse(tags), (ast.unparse(value),), items, among_tags=True)
    return None


def families(codes: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each folded rule, with its members. No rule is in two families."""
    groups: defaultdict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in filter(None, map(case_of, codes)):
        if not case.among_tags or case.subject in case.general_items:
            groups[case.subject, "" if case.subject.startswith("x.now.") else case.general_items].append(case)
    for (subject, items), cases in groups.items():
        values = sorted({v for case in cases for v in case.values}, key=lambda v: (len(v) * v.isdigit(), v))
        if len({case.values for case in cases}) > 1:
            scope = "True" if cases[0].among_tags else f"{subject} in [{', '.join(values)}]"
            yield code_of(scope, items or _by_value(subject, values, cases)), [case.code for case in cases]


def _by_value(subject: str, values: list[str], cases: list[Case]) -> str:
    """A season's set: a table with one for each value."""
    sets = [" | ".join(f"({ast.unparse(c.items)})" for c in cases if value in c.values) for value in values]
    table = ", ".join(f"{value}: {items}" for value, items in zip(values, sets, strict=True))
    return ast.unparse(parse(f"{{{table}}}[{subject}]" if len(set(sets)) > 1 else sets[0]))
