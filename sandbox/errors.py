"""What can go wrong, by whose fault it is."""


class SandboxError(Exception):
    """The interpreter could not be built or loaded. The message names the cause and the remedy."""


class InvalidHypothesis(Exception):
    """The code cannot be used. The reason holds no value from the data, so it may go into a prompt."""
