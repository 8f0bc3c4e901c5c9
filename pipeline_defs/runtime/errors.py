"""The errors that a user is shown as one message, with no traceback."""


class PricetrailError(Exception):
    """The work could not be done. The message names the cause and the fix."""

    exit_code = 1


class InputError(PricetrailError):
    """A command, a setting or a file is wrong, and nothing was changed."""

    exit_code = 2
