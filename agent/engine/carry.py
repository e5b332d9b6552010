"""From a finished run to the next step of its study."""

import math

from pydantic import BaseModel

from agent.data.limits import MIN_USERS
from agent.engine import method
from agent.engine.newer import Newer
from agent.errors import NothingNew
from agent.log.events import Judged, Screened
from agent.log.patterns import Novelty, Pattern, Proposal, Shape, Standing
from agent.log.state import Run, digest_of
from agent.log.study import Capital, Carried, Found, StudyStep

MAX_UNDECIDED = 200
"""Those with the most evidence go on. To drop a bettor never harms validity."""


def next_step(run: Run, newer: Newer) -> StudyStep:
    population = newer.dataset.population
    if (new := len(population.user_ids) - population.earlier) < MIN_USERS:
        raise NothingNew(
            f"Too little is new: {new} units have an outcome that the study has not seen, and at least "
            f"{MIN_USERS} are needed. Try again with a later export."
        )
    sound = carries_evidence(run)
    undecided = sorted((p for p in run.patterns if p.verdict == "undecided"), key=_evidence, reverse=True)
    judged = {name: j for e in run.events if isinstance(e, Judged) for name, j in e.judgements.items()}
    hit_items = {e.proposal.name: e.hit_items for e in run.events if isinstance(e, Screened)}
    rules = []
    for pattern in run.certified + undecided[:MAX_UNDECIDED]:
        rule = Carried(
            proposal=_part(Proposal, pattern),
            proposed_by=pattern.proposed_by,
            shape=_part(Shape, pattern),
            hit_items=hit_items[pattern.name],
        )
        capital = judged[pattern.name].capital if pattern.name in judged else None
        rules.append(_with_evidence(rule, pattern, capital, run) if sound else rule)
    return StudyStep(
        number=run.started.step_number + 1 if sound else 1,
        earlier=str(run.path.absolute()),
        seal=run.seal,
        after=newer.after,
        overlaps=newer.extent.overlaps,
        parts=newer.parts,
        rules=tuple(rules),
        looks=run.looks if sound else (),
        enrichment=run.enrichment,
    )


def carries_evidence(run: Run) -> bool:
    """Not if another method spent all of α, or if the run had a second go at its users."""
    own = {digest_of(pattern.code) for pattern in run.patterns}
    first_go = not run.compared or (own == set(run.compared.results) and all(p.fresh for p in run.patterns))
    return run.started.method == method.VERSION and first_go


def found_in(run: Run, finding: Pattern) -> Found:
    if (carried := run.started.carried.get(finding.name)) and carried.found:
        return carried.found
    extent = run.started.provenance.extent
    until = extent.dates[1] if extent and extent.dates else None
    return Found(step=run.started.step_number, until=until, novelty=_part(Novelty, finding))


def _with_evidence(rule: Carried, pattern: Pattern, capital: Capital | None, run: Run) -> Carried:
    assert run.finished
    before = run.started.carried.get(pattern.name, rule)
    if pattern.is_finding:
        evidence = {"certificate": _part(Standing, pattern), "found": found_in(run, pattern)}
        return rule.model_copy(update=evidence)
    rule = rule.model_copy(update={"added": run.finished.capital.get(pattern.name, before.added)})
    if pattern.certified:
        return rule.model_copy(update={"certificate": _part(Standing, pattern)})
    return rule.model_copy(update={"capital": capital if capital and capital.share else None})


def _evidence(pattern: Pattern) -> float:
    return math.log(pattern.alpha_share or 1e-12) + pattern.log_e_sig


def _part[M: BaseModel](kind: type[M], pattern: Pattern) -> M:
    return kind(**{name: getattr(pattern, name) for name in kind.model_fields})
