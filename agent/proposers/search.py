"""Proposes with no model: the leads, near misses made better, the plainest rules, then random ones."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from agent.hypotheses.claims import claim_of, name_of
from agent.hypotheses.grammar import Grammar, Rule, Term
from agent.hypotheses.reads import reads_cooccurrence
from agent.hypotheses.rivals import rivals_of, syntax_of
from agent.log.patterns import Proposal
from agent.proposers.briefing import Briefing
from agent.proposers.listed import ListingProposer

MAX_DRAWS = 1000


class SearchProposer(ListingProposer):
    def hypotheses(self, briefing: Briefing) -> list[dict[str, str]]:
        grammar = briefing.grammar
        if briefing.profile.outcome:  # Its miner leaves nothing that a draw could find.
            return [{"code": code} for code in searched(briefing)]
        draws = _goal_first(random_rules(grammar, briefing.seed, briefing.round), grammar)
        return [{"code": code} for code in searched(briefing, draws)]


def searched(briefing: Briefing, draws: Iterable[str] = ()) -> list[str]:
    """Without `draws`, this is what is registered beside a model."""
    leads, plain = (lead.rule.code for lead in briefing.leads), _plain_rules(briefing.grammar)
    codes = chain(
        leads,
        ()
        if briefing.profile.outcome
        else chain(_near_misses(briefing), _goal_first(plain, briefing.grammar)),
        draws,
    )
    return list(islice(untried(codes, briefing), briefing.wanted))


def mined_proposal(code: str) -> Proposal:
    return Proposal(name=name_of(code), code=code, claim=claim_of(code), claim_by="code", mined=True)


def untried(codes: Iterator[str], briefing: Briefing) -> Iterator[str]:
    tried = {syntax_of(pattern.code) for pattern in briefing.earlier if pattern.verdict != "invalid"}
    for code in codes:
        if (syntax := syntax_of(code)) not in tried:
            tried.add(syntax)
            yield code


def random_rules(grammar: Grammar, seed: int, round: int) -> Iterator[Rule]:
    """Short rules are likelier, and personal terms, though few, are drawn half of the time."""
    uniform = random.Random(f"{seed} {round}").random  # Only `random()` is stable across Pythons.
    every = _sought(grammar)
    personal = [term for term in every if term.personal] or every
    for _ in range(MAX_DRAWS):
        kinds = [personal if uniform() < 0.5 else every for _ in range(1 + (uniform() < 0.2))]
        terms = {term.family: term for kind in kinds for term in [kind[int(uniform() * len(kind))]]}
        least = not any(term.personal for term in terms.values())
        count = max(least, (uniform() < 0.6) + (uniform() < 0.15))
        scope = [grammar.conditions[int(uniform() * len(grammar.conditions))] for _ in range(count)]
        yield Rule(tuple(dict.fromkeys(scope)), tuple(terms.values()))


def _sought(grammar: Grammar) -> list[Term]:
    """Co-occurrence is costly, and is no news unless it beats the ranker, which no blind rule does."""
    return [term for term in grammar.terms if not reads_cooccurrence(term.code)] or list(grammar.terms)


def _goal_first(rules: Iterable[Rule], grammar: Grammar) -> Iterator[str]:
    ordered = sorted(rules, key=lambda rule: not grammar.is_on_goal(rule)) if grammar.focus else rules
    return (rule.code for rule in ordered)


def _plain_rules(grammar: Grammar) -> Iterator[Rule]:
    """One rule of each family, for everyone. Leads skip what the baseline knows, such as buying again."""
    first_of_family: dict[str, Term] = {}
    for term in _sought(grammar):
        if term.personal:
            first_of_family.setdefault(term.family, term)
    return (Rule((), (term,)) for term in reversed(first_of_family.values()))


def _near_misses(briefing: Briefing) -> Iterator[str]:
    """A rule that promises much but has too few hits may do better with one condition fewer."""
    for pattern in briefing.earlier:
        promising = (
            pattern.verdict == "undecided" and not pattern.is_explained and (pattern.added_lift or 0) > 1
        )
        if (
            promising
            and pattern.proposed_by != "model"
            and pattern.reason_code in ("few_hits", "only_significance", "only_mechanism")
        ):
            yield from (rival.code for rival in rivals_of(pattern.code))
