"""Online e-BH (arXiv 2407.20683): false discovery control over a stream of hypotheses."""

import math
from collections.abc import Sequence


def log_threshold(hypotheses: int, discoveries: int, alpha: float) -> float:
    """The log-evidence that each of `discoveries` needs, out of a budget of `hypotheses`."""
    return math.log(hypotheses / (discoveries * alpha))


def discoveries(log_evidence: Sequence[float], hypotheses: int, alpha: float) -> list[int]:
    """The positions of the largest set in which every member reaches the threshold for that set's size.

    If the evidence of a discovery is frozen, later calls never withdraw it.

    Args:
        log_evidence: The log of each hypothesis's e-value.
        hypotheses: The most that will ever be tested, fixed in advance.
        alpha: The false discovery rate.

    Returns:
        Positions in `log_evidence`, ascending.
    """
    if len(log_evidence) > hypotheses:
        raise ValueError(
            f"{len(log_evidence)} hypotheses exceed the budget of {hypotheses}; raise the budget"
        )
    ranked = sorted(range(len(log_evidence)), key=lambda i: -log_evidence[i])
    for count in range(len(ranked), 0, -1):
        if log_evidence[ranked[count - 1]] >= log_threshold(hypotheses, count, alpha):
            return sorted(ranked[:count])
    return []
