"""Runs untrusted hypotheses in WebAssembly: code and histories in, item-set expressions out."""

from sandbox.errors import InvalidHypothesis, SandboxError
from sandbox.failure import Failure
from sandbox.guest.rules import MODULES, OUT_OF_SCOPE, RAISED
from sandbox.interpreter import Interpreter
from sandbox.output import Group, Output, Step
from sandbox.runner import MAX_CODE, Sandbox

__all__ = ["Failure", "Group", "Interpreter", "InvalidHypothesis", "Output", "Sandbox", "SandboxError"]
__all__ += ["MAX_CODE", "MODULES", "OUT_OF_SCOPE", "RAISED", "Step"]
