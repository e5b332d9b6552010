"""The error that users are meant to read."""


class UserError(Exception):
    """A problem that the user can put right. The message names the cause and the remedy."""


class NothingNew(UserError):
    """A newer export holds no evidence, or too little, that a study has not seen."""


class NoEvents(UserError):
    """Every row of a log was dropped."""
