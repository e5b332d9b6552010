"""Proposes with no model: the leads, near misses made better, then the plainest rules."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from agent.hypotheses.claims import claim_of, name_of
from agent.hypotheses.grammar import Grammar, Rule, Term
from agent.hypotheses.reads import reads_cooccurrence
from agent.hypotheses.rivals import rivals_of, syntax_of
from agent.log.patterns import Proposal
from agent.proposers.briefing import Briefing
from agent.proposers.listed import ListingProposer


class SearchProposer(ListingProposer):
    def hypotheses(self, briefing: Briefing) -> list[dict[str, str]]:
        return [{"code": code} for code in searched(briefing)]


def searched(briefing: Briefing) -> list[str]:
    """There may be fewer than are wanted: the miner has scored every rule that a blind draw could give."""
    codes: Iterator[str] = (lead.rule.code for lead in briefing.leads)
    if not briefing.profile.outcome:
        plain = _goal_first(_plain_rules(briefing.grammar), briefing.grammar)
        codes = chain(codes, _near_misses(briefing), plain)
    return list(islice(untried(codes, briefing), briefing.wanted))


def mined_proposal(code: str) -> Proposal:
    return Proposal(name=name_of(code), code=code, claim=claim_of(code), claim_by="code", mined=True)


def untried(codes: Iterator[str], briefing: Briefing) -> Iterator[str]:
    tried = {syntax_of(pattern.code) for pattern in briefing.earlier if pattern.verdict != "invalid"}
    for code in codes:
        if (syntax := syntax_of(code)) not in tried:
            tried.add(syntax)
            yield code


def _goal_first(rules: Iterable[Rule], grammar: Grammar) -> Iterator[str]:
    ordered = sorted(rules, key=lambda rule: not grammar.is_on_goal(rule)) if grammar.focus else rules
    return (rule.code for rule in ordered)


def _plain_rules(grammar: Grammar) -> Iterator[Rule]:
    """One rule of each family, for everyone. Leads skip what the baseline knows, such as buying again."""
    first_of_family: dict[str, Term] = {}
    for term in grammar.terms:
        # Co-occurrence is costly, and plain forms of it are never news.
        if term.personal and not reads_cooccurrence(term.code):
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
