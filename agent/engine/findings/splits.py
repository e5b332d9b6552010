"""Turns a rule that passes significance alone into the segment rule that it is: its scope, with one set."""

import ast

import numpy as np

from agent.data.dataset import Population
from agent.data.labels import is_shown, item_labels
from agent.engine.findings.choice import ChoiceModel
from agent.engine.findings.panel import Panel, sets_of
from agent.hypotheses.claims import claim_of, is_plain, name_of
from agent.hypotheses.facets import Facets
from agent.hypotheses.grammar import literal
from agent.hypotheses.reads import has_one_set
from agent.hypotheses.rivals import rivals_of
from agent.log.patterns import Pattern, Proposal
from certifier.overlap import PROFILED_UNITS
from certifier.pools import Floats, Ints, Mask
from sandbox.syntax import parse

SHARES = (0.5, 0.2, 0)
"""A list holds the items that are in so large a share of the sets, against the item that is in most."""
MAX_LISTED = 100
MOSTLY_OFFERED = 0.5
"""A facet is a candidate if this much of its popularity lies in the rule's sets."""
LIST_DISCOUNT = 0.85
"""A list of ids must gain clearly more than a set that can be named."""


def split(
    pattern: Pattern, panel: Panel, plain: ChoiceModel, facets: Facets, population: Population
) -> Proposal | None:
    """With the one set, of those that the rule's own sets suggest, that adds most on opened users."""
    sets = sets_of(panel.task, pattern.code, panel.parts[0])
    if not sets or not sets.in_scope.any() or not (scope_code := _scope_alone(pattern.code)):
        return None
    catalogue, rows = sets.catalogue, np.flatnonzero(panel.scope(pattern.code))
    shares = sets.contains(np.flatnonzero(sets.in_scope)[:PROFILED_UNITS], np.arange(catalogue.size)).mean(
        axis=0
    )

    def with_set(text: str) -> str:
        return f"{scope_code}\n\n\ndef apply(x):\n    return {text}\n"

    def gain(cover: Mask) -> float:
        return found.gain if (found := plain.assess(cover)).adds() else 0

    def cover_of(items: Ints) -> Mask:
        cover = np.zeros(panel.items.shape, bool)
        cover[rows] = np.isin(panel.items[rows], items, kind="table")
        return cover

    simpler = [
        r.code for r in rivals_of(pattern.code) if has_one_set(r.code) and _scope_alone(r.code) == scope_code
    ]
    gains = {code: gain(cover) for code, cover in zip(simpler, panel.covers(simpler), strict=True)}
    for place in _mostly_offered(shares, catalogue.popularity, facets):
        gains[with_set(facets.texts[place])] = gain(cover_of(facets.members[place]))
    lists = {
        with_set(_listed(items, population)): items
        for items in ([] if population.outcome else _lists(shares, catalogue.popularity, population))
    }
    gains |= {code: LIST_DISCOUNT * gain(cover_of(items)) for code, items in lists.items()}
    if not any(gains.values()):
        return None
    code = max(gains, key=gains.__getitem__)
    name, claim = name_of(code), claim_of(code)
    if not is_plain(claim):
        name, claim = f"{pattern.name}_segment", _words(pattern, code, lists.get(code), population)
    return Proposal(name=name, code=code, claim=claim, claim_by="code", derived_from=(pattern.name,))


def _words(source: Pattern, code: str, listed: Ints | None, population: Population) -> str:
    """As much as can be worded from the code."""
    if population.outcome:
        return f"The scope of {source.name}, with one set of outcomes for all: see the code."
    who, _, what = claim_of(code).partition(" next choose ")
    who = who if what and is_plain(who) else f"Users in the scope of {source.name}"
    if listed is not None:
        first = ", ".join(item_labels(population, listed[:3].tolist()).values())
        return f"{who} next choose from a list of {len(listed)} items, such as {first}."
    return f"{who} next choose {what if what and is_plain(what) else 'from one set of items: see the code.'}"


def _mostly_offered(shares: Floats, popularity: Floats, facets: Facets) -> list[int]:
    offered = (popularity * (shares > 0)) @ facets.of_item / (popularity @ facets.of_item + 1e-12)
    return [
        place for place in np.flatnonzero(offered >= MOSTLY_OFFERED).tolist() if facets.kinds[place] != "item"
    ]


def _listed(items: Ints, population: Population) -> str:
    return f"items.of([{', '.join(literal(population.item_ids[item]) for item in items.tolist())}])"


def _lists(shares: Floats, popularity: Floats, population: Population) -> list[Ints]:
    ranked = np.argsort(-shares * popularity, kind="stable")[: np.count_nonzero(shares)]
    ranked = np.array([item for item in ranked.tolist() if is_shown(population, item)], np.int64)
    lists = (ranked[shares[ranked] > least * shares.max()][:MAX_LISTED] for least in SHARES)
    return [items for items in lists if len(items)]


def _scope_alone(code: str) -> str | None:
    """`in_scope`, with all that it needs of the rest. None if there is none."""
    body, needed = parse(code).body, {"in_scope"}
    kept: list[ast.stmt] = []
    while more := [node for node in body if node not in kept and _binds(node) & needed]:
        kept += more
        needed |= {part.id for node in more for part in ast.walk(node) if isinstance(part, ast.Name)} - {"x"}
    if not kept or "apply" in needed:
        return None
    return ast.unparse(ast.Module([node for node in body if node in kept], []))


def _binds(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement defines or may change."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names) | ast.ImportFrom(names=names):
            return {(alias.asname or alias.name).partition(".")[0] for alias in names}
    names_in = [part for part in ast.walk(statement) if isinstance(part, ast.Name)]
    plain = isinstance(statement, ast.Assign) and all(isinstance(t, ast.Name) for t in statement.targets)
    return {part.id for part in names_in if not plain or isinstance(part.ctx, ast.Store)}
