"""N×N e-value certification of per-unit hypotheses, for any non-negative score.

`certify` and `Certifier` are the sequential method. `surplus` and `certify_findings` test what a rule adds to
a reference model. `certifier.paper` holds the published algorithms.
"""

from certifier import paper
from certifier.fdr import discoveries
from certifier.findings import Finding, Surplus, certify_findings, surplus
from certifier.sequential import Certifier, Result, certify

__all__ = ["Certifier", "Finding", "Result", "Surplus"]
__all__ += ["certify", "certify_findings", "discoveries", "paper", "surplus"]
