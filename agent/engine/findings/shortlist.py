"""Chooses, on opened users alone, the rules that may become findings, and freezes what each must beat."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from agent.engine.findings.choice import EVEN_ODDS, LEAST_Z, MIN_Z, NESTED_PASSES, ChoiceModel, fitted
from agent.engine.findings.panel import Panel
from agent.engine.findings.references import Reference, Sample
from agent.engine.findings.selection import Selection
from agent.engine.findings.simplify import Simplifier, is_narrower
from agent.engine.findings.stories import stories
from agent.hypotheses.claims import OPAQUE, claim_of, is_plain, name_of
from agent.hypotheses.reads import is_plain_cooccurrence, reads_cooccurrence, reads_only, reads_user
from agent.hypotheses.rivals import parts_left_out
from agent.log.events import Settings, Shortlisted
from agent.log.patterns import Pattern, Proposal
from certifier.reasons import Reason
from certifier.verdict import least_lift

MAX_STORIES = 30
SURE_Z = 5.0
"""A rule that beats a simplification by less has it as a stand-in, in case the part was luck."""
PROVABLE_Z = 3.3
"""What a rule must be set to reach on the reserve."""
UNCERTIFIED = 2.0
"""A rule with no certificate yet must gain this much more log-likelihood to take the place of one with."""
EVEN_SHARE = 0.2
STAND_IN_SHARE = 0.1


@dataclass(frozen=True)
class Entry:
    code: str
    references: tuple[Reference, ...]
    """All that it must beat. The first is the baseline with the other rules."""
    gain: float
    """On opened users, against the reference that it beat least."""
    stands_in_for: str | None = None


class Shortlist:
    def __init__(
        self,
        panel: Panel,
        plain: ChoiceModel,
        patterns: list[Pattern],
        sample_of: Callable[[list[str], bool], Sample],
        settings: Settings,
        sealed: int,
    ) -> None:
        """`sample_of` gives the opened users anew, with draws that favour some rules, and the ranker."""
        self._min_lift = min_lift = settings.min_lift
        # With few users open, a rule that the reserve could certify shows only faintly.
        min_z = max(MIN_Z * min(math.sqrt(len(panel) / sealed), 1), LEAST_Z)
        least_z = min_z
        if panel.baseline.exhaustive:  # Weak rules would take from strong ones, and then fail.
            least_z = min(PROVABLE_Z * math.sqrt(len(panel) / sealed), SURE_Z)
        tried = [pattern.code for pattern in patterns if pattern.verdict not in ("invalid", "duplicate")]
        self._simplifier = simplifier = Simplifier(tried, min_lift, min_z)
        hopeful = [p for p in patterns if is_hopeful(p, min_lift) and not is_plain_cooccurrence(p.code)]
        hopeful = [pattern for pattern in hopeful if pattern.code not in panel.kept]
        handicaps = {pattern.code: UNCERTIFIED for pattern in hopeful if not pattern.certified}
        together = [pattern.code for pattern in hopeful if reads_cooccurrence(pattern.code)]
        codes = [pattern.code for pattern in hopeful if pattern.code not in together]

        own = settings.proposer == "files"  # Nobody mined these, so each that shows at all gets its test.
        first = Selection(panel, plain.copy(), min_lift, LEAST_Z if own else least_z, handicaps)
        first.settle(codes)
        simplifier.condense(first, codes, trusted={p.code for p in hopeful if p.certified or own})
        self.favoured = [*first.chosen, *panel.kept]
        together = [code for code in together if first.assess(code).adds(min_lift, LEAST_Z)]
        self._sample = sample = sample_of(self.favoured, bool(together))
        plain = fitted(sample.panel, [], plain.log_weights, 1)
        self.ranker = sample.fit_ranker() if together else np.empty(0)

        # Co-occurrence is judged against the ranker, and last, lest it hide the rules that explain it.
        factors = sample.ranker_factors(self.ranker) if together else None
        model = fitted(sample.panel, first.chosen, first.model.log_weights, 2 * bool(together), factors)
        self._ranked = ranked = Selection(sample.panel, model, min_lift, min_z, handicaps)
        if ranked.extend(together):
            simplifier.simplify(ranked, [code for code in ranked.chosen if code in together])
        chosen = [code for code in ranked.chosen if not is_plain_cooccurrence(code)]
        model = fitted(sample.panel, chosen, first.model.log_weights, 2)
        model.refit(chosen, passes=NESTED_PASSES)
        self._base = Selection(sample.panel, model, min_lift, min_z, handicaps)

        self.stories = stories(
            self._base, plain, {c: sample.scope(c) for c in chosen if self._may_be_finding(c)}
        )
        self.entries = [
            e for head, rest in list(self.stories.items())[:MAX_STORIES] for e in self._entries(head, rest)
        ]

    def proposals(self, patterns: list[Pattern]) -> list[Proposal]:
        """The entries that no proposer wrote, which must be registered like any other."""
        by_code = _by_code(patterns)
        proposals = []
        for entry in {entry.code: entry for entry in self.entries if entry.code not in by_code}.values():
            sources = [
                by_code[code]
                for code in self._ancestors(entry.stands_in_for or entry.code)
                if code in by_code
            ]
            proposals.append(_derived(entry.code, sources))
        return proposals

    def close(self, patterns: list[Pattern]) -> Shortlisted:
        """Keep the entries that can still earn a certificate, and share α out by their promise."""
        by_code = _by_code(patterns)
        self.named: dict[str, Entry] = {}
        self.names: dict[str, str] = {}
        """The name under which each entry's code is registered."""
        for entry in self.entries:
            pattern = by_code[entry.code]
            self.names[entry.code] = pattern.name
            needed = entry.references
            if self.is_the_trend(pattern):
                needed = tuple(r for r in needed if r.kind != "contemporaries")
            if pattern.certified or pattern.verdict == "undecided":
                self.named[pattern.name] = replace(entry, references=needed)
        self.stand_ins = {n: self.names[e.stands_in_for] for n, e in self.named.items() if e.stands_in_for}
        chances = {name: 1 / (1 + math.exp(EVEN_ODDS - max(e.gain, 0))) for name, e in self.named.items()}
        chances |= {name: chances[name] * STAND_IN_SHARE for name in self.stand_ins}
        self.shares = {
            name: EVEN_SHARE / len(chances) + (1 - EVEN_SHARE) * chance / sum(chances.values())
            for name, chance in chances.items()
        }
        references = {name: tuple(r.label for r in entry.references) for name, entry in self.named.items()}
        return Shortlisted(shares=self.shares, references=references)

    def is_the_trend(self, pattern: Pattern) -> bool:
        """A season's contemporaries follow it too, so it is not compared with them."""
        return pattern.season and self._sample.is_the_trend(pattern.code)

    def why_absent(self, code: str) -> Reason:
        for head, variants in self.stories.items():
            name = self.names.get(head)
            if name and any(code in self._ancestors(variant) for variant in variants):
                return Reason("variant", {"other": name})
            if name and code in self._ancestors(head)[1:]:
                return Reason("replaced", {"other": name})
        if part := self._simplifier.idle.get(code):
            return Reason("idle_part", {"part": part})
        return Reason("cooccurrence" if is_plain_cooccurrence(code) else "not_shortlisted")

    def _entries(self, head: str, variants: list[str]) -> list[Entry]:
        rest, ranked = (selection.without(head, *variants) for selection in (self._base, self._ranked))
        entry, doubt = self._entry(head, rest, ranked)
        if entry and doubt and self._may_be_finding(doubt) and doubt not in self.stories:
            stand_in = self._entry(doubt, rest, ranked)[0]
            return [entry, replace(stand_in, stands_in_for=head)] if stand_in else [entry]
        return [entry] if entry else []

    def _entry(self, code: str, rest: ChoiceModel, ranked: ChoiceModel) -> tuple[Entry | None, str | None]:
        """Also gives the simplification that came nearest, if it came near."""
        base, over_ranker = self._base, Reference("ranker", ranked.log_weights)
        models = [rest, ranked] if reads_cooccurrence(code) else [rest]
        results = [base.assess(code, model) for model in models]
        if not all(result.adds(self._min_lift, LEAST_Z) for result in results):
            return None, None
        met = self._simplifier.challenges(base, code, rest)
        tuned = partial(self._sample.tuned, code, ranker=self.ranker, min_lift=self._min_lift)
        references = [tuned(Reference("baseline", rest.log_weights))]
        references += [tuned(Reference("contemporaries"))] if self._sample.holds_new_items(code) else []
        for rival, (model, _) in met.items():
            beyond = rival.code if is_narrower(base.panel, rival.code, code) else None
            references.append(tuned(Reference("simpler", model.log_weights, rival.left_out, beyond)))
        references += [tuned(over_ranker)] if reads_cooccurrence(code) else []
        gain = min(result.gain for result in (*results, *(result for _, result in met.values())))
        nearest = min(met, key=lambda rival: met[rival][1].z, default=None)
        doubt = nearest.code if nearest and met[nearest][1].z < SURE_Z else None
        return Entry(code, tuple(references), gain), doubt

    def _may_be_finding(self, code: str) -> bool:
        """One set for everyone only mends the baseline, and so does a rule on the baseline's own columns."""
        panel = self._sample.panel
        is_news = code not in panel.kept and not reads_only(code, panel.baseline.columns)
        return is_news and reads_user(code) and not is_plain_cooccurrence(code)

    def _ancestors(self, code: str) -> list[str]:
        """The rule, and all that it was made from."""
        found = [code]
        for later in found:
            found += [earlier for earlier in self._simplifier.simplified_from(later) if earlier not in found]
        return found


def is_hopeful(pattern: Pattern, min_lift: float) -> bool:
    """Whether it is certified, or may yet be."""
    return pattern.certified or (
        pattern.verdict == "undecided" and (pattern.lift or 0) >= least_lift(min_lift, pattern.base_rate)
    )


def _derived(code: str, sources: list[Pattern]) -> Proposal:
    """Where the code cannot be put in words, those of the rule that it came from have to serve."""
    name, claim, source = name_of(code), claim_of(code), sources[0]
    derived_from, mined = tuple(dict.fromkeys(s.name for s in sources)), any(s.mined for s in sources)
    proposal = Proposal(
        name=name, code=code, claim=claim, claim_by="code", derived_from=derived_from, mined=mined
    )
    if is_plain(claim) or (claim != OPAQUE and source.claim_by != "model"):
        return proposal
    words = {"claim": f"A simpler form of {source.name}: see the code."}
    if source.claim_by == "model" and (parts := parts_left_out(source.code, code)):
        words = {
            "claim": f"{source.claim} (Simplified since: the code no longer has {' or '.join(parts)}.)",
            "claim_by": "model",
        }
    return proposal.model_copy(update=words | {"name": f"{source.name}_simplified"})


def _by_code(patterns: list[Pattern]) -> dict[str, Pattern]:
    return {pattern.code: pattern for pattern in patterns if pattern.verdict != "duplicate"}
