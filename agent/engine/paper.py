"""The paper's Algorithm 1 on all units: no cap, no subsample, no banks and no control across hypotheses."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from agent.data.arrays import Outcomes, owners
from agent.data.dataset import Dataset
from agent.engine.options import RunOptions
from agent.errors import UserError
from agent.hypotheses.checks import StaticChecks
from agent.hypotheses.claims import claim_of
from agent.hypotheses.evaluator import Evaluator, Units
from agent.hypotheses.neighbours import folds_of
from agent.hypotheses.restrictions import Restrictions
from agent.log.folder import new_folder
from agent.log.journal import PATTERNS
from agent.log.patterns import Names, Pattern
from agent.log.state import as_json_list
from agent.terminal import progress
from certifier import paper
from certifier.pools import Floats, Ints
from certifier.reasons import Reason
from certifier.scores import Score
from sandbox import Interpreter, InvalidHypothesis
from sandbox.files import write_atomically

LOG_OF_ZERO = -745.0
"""JSON has no infinity; this is the log of the smallest float."""
HIT_BLOCK = 256


def certify_by_paper(
    hypotheses: Any, tau: float = 0.1, out: str | None = None, **flags: Any
) -> list[Pattern]:
    """There are no rounds or banks, and so no log: `out` gets `patterns.json` alone."""
    if not 0 <= tau < math.inf:
        raise UserError(f"--tau cannot be {tau}: it must be 0 or more.")
    options, folder = RunOptions.of(hypotheses=hypotheses, **flags), new_folder(out)
    if options.data.outcome:
        raise UserError("--method paper tests rules about next items only. Leave it out to use --outcome.")
    if "against" in flags:
        raise UserError("--method paper has no findings, and so no use for --against. Leave one of them out.")
    if "min_lift" in flags:
        progress("--method paper has no least lift, so --min-lift is not used.")
    patterns = paper_patterns(options.load(), options.hypotheses, options.settings.alpha, tau)
    if out is not None:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / PATTERNS, as_json_list(patterns).encode())
    return patterns


def paper_patterns(
    dataset: Dataset, hypotheses: list[tuple[str, str]], alpha: float, tau: float
) -> list[Pattern]:
    population = dataset.population
    evaluator = Evaluator(population, Interpreter.local(progress))
    units = Units(population.histories, folds_of(population))
    checks = StaticChecks(population)
    patterns, names = [], Names()
    for name, code in hypotheses:
        try:
            if problem := checks.problem(code):
                raise InvalidHypothesis(problem)
            restrictions, _ = evaluator.restrict_checked(code, units)
        except InvalidHypothesis as invalid:
            figures = {"verdict": "invalid", "why": Reason("invalid", detail=str(invalid))}
        else:
            score, scope = recall_score(restrictions, dataset.outcomes), restrictions.in_scope
            result = paper.evaluate(score, units=len(scope), in_scope=scope, alpha=alpha, tau=tau)
            figures = _figures(result, _hits(score, np.flatnonzero(scope)), alpha)
        described = {"code": code, "claim": claim_of(code), "claim_by": "code", "round": 1}
        patterns.append(Pattern.model_validate({"name": names.unique(name)} | described | figures))
    return patterns


def recall_score(restrictions: Restrictions, outcomes: Outcomes) -> Score:
    def score(rows: Ints, cols: Ints) -> Floats:
        taken = outcomes.take(cols)
        items, column = np.unique(taken.item, return_inverse=True)
        held = sparse.csr_array(
            (np.ones(len(column)), (owners(taken.offsets), column)), (len(cols), len(items))
        )
        recalls: Floats = (held @ restrictions.contains(rows, items).T).T / taken.sizes
        return recalls

    return score


def _hits(score: Score, scope: Ints) -> int:
    blocks = (scope[start : start + HIT_BLOCK] for start in range(0, len(scope), HIT_BLOCK))
    return sum(int(np.count_nonzero(np.diagonal(score(block, block)))) for block in blocks)


def _figures(result: paper.PaperResult, hits: int, alpha: float) -> dict[str, Any]:
    if not result.support:
        return {"verdict": result.verdict, "why": Reason("empty_scope")}
    figures: dict[str, Any] = {name: getattr(result, name) for name in ("e_sig", "e_mech", "diversity")}
    figures |= {"needed": 1 / alpha} | ({"heterogeneous": 1} if result.heterogeneous else {})
    constant = result.verdict in ("glocal", "global-prevalence")
    return {
        "verdict": result.verdict,
        "why": Reason("paper", figures),
        "support": result.support,
        "hits": hits,
        "lift": result.e_sig if constant else result.e_mech,  # These e-values are means of per-unit lifts.
        "significance_lift": result.e_sig,
        "mechanism_lift": result.e_mech,
        "diversity": result.diversity,
        "log_e_sig": max(result.log_e_sig, LOG_OF_ZERO),
        "log_e_mech": max(result.log_e_mech, LOG_OF_ZERO),
    }
