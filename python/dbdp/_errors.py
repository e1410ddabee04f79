"""What the package raises. Each class stands for one exit status of the command."""


class Error(Exception):
    """Any failure, with the message that the command gives."""


class InputError(Error, ValueError):
    """The input was refused before any training."""


class RunError(Error, RuntimeError):
    """The run diverged, a formula gave NaN, or a write failed."""


class AccuracyWarning(UserWarning):
    """There is an answer, but it is less accurate than was asked."""
