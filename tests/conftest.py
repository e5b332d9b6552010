import pytest

from sandbox import Interpreter


@pytest.fixture(scope="session", autouse=True)
def sandbox_is_built():
    """Otherwise, on a new machine, whichever test came first would find the build's notices on stderr."""
    Interpreter.local()
