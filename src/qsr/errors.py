"""The errors that QSR raises. Each message names the cause and, where there is one, the fix."""

from enum import Enum


class QsrError(Exception):
    """Base of every error that bad input or a missing resource can cause."""


class InputError(QsrError):
    """A setting, a question or a file that a person wrote is not valid."""


class RecordingError(QsrError):
    """A recording or a camera frame cannot be mapped."""


class MapError(QsrError):
    """A map cannot be opened, created or changed as asked."""


class ModelError(QsrError):
    """A pretrained model cannot be loaded."""


class LlmFault(Enum):
    TIMED_OUT = "timed out"
    TRUNCATED = "truncated"
    MALFORMED = "malformed reply"
    BUSY = "server busy"
    UNREACHABLE = "server unreachable"
    REFUSED = "refused"


class LlmError(QsrError):
    """An LLM gave no usable reply. The message is a short clause, to quote in an answer."""

    def __init__(self, message: str, fault: LlmFault = LlmFault.MALFORMED) -> None:
        super().__init__(message)
        self.fault = fault


class MissingExtraError(QsrError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs the '{extra}' extra: in a QSR clone, run pip install '.[{extra}]'")


def first_line(error: Exception) -> str:
    """Of another library's error, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
