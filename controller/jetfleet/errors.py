"""Failures that end a command with one message and an exit code, and no traceback."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    REGRESSION = 4
    INCONCLUSIVE = 5


class CtlError(Exception):
    """The message is plain text that names the cause and the fix."""

    exit_code = Exit.FAILED


class InputError(CtlError):
    exit_code = Exit.BAD_INPUT


class BoardError(CtlError):
    """A board is unreachable, refuses us, or is busy."""

    exit_code = Exit.UNREACHABLE


class BoardBusy(BoardError):
    """Someone else holds the board's lock."""


class LinkLost(BoardError):
    """The board did not answer or stopped answering. Unlike a refusal, this is worth another try."""
