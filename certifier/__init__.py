"""N×N e-value certification of per-unit hypotheses, for any non-negative score.

`certify` and `Certifier` are the sequential method; `certifier.paper` holds the published algorithms.
"""

from certifier import paper
from certifier.fdr import discoveries
from certifier.sequential import Certifier, Result, certify

__all__ = ["Certifier", "Result", "certify", "discoveries", "paper"]
