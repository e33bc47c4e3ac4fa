"""Failures that a user can act on. Each carries the command's exit code."""


class LingraftError(Exception):
    """A failure whose message is complete without a traceback."""

    exit_code = 1


class InputError(LingraftError):
    """A plan, a corpus, an argument or a request is wrong."""

    exit_code = 2


class GateRefusal(LingraftError):
    """The gate kept a version out of production."""

    exit_code = 3
