"""Every failure reaches a client as one of `tf.errors`, with its status code."""

from __future__ import annotations

import logging

from graphc.graph import errors

log = logging.getLogger("graphc.serving")

# What bad requests and bad files raise, and the code that each stands for.
_CODES = {
    NotImplementedError: errors.UNIMPLEMENTED,
    MemoryError: errors.RESOURCE_EXHAUSTED,
    TimeoutError: errors.DEADLINE_EXCEEDED,
    FileNotFoundError: errors.NOT_FOUND,
    OSError: errors.FAILED_PRECONDITION,
    ImportError: errors.FAILED_PRECONDITION,
    ValueError: errors.INVALID_ARGUMENT,
}
# A message may quote a request, and gRPC sends it as a header.
_MAX_MESSAGE = 1000


def failure(code: int, message: str) -> errors.OpError:
    return errors.exception_type_from_error_code(code)(None, None, message)


def status_of(error: BaseException) -> tuple[int, str]:
    """The code and the message. What no input should cause is logged, with its traceback."""
    message = (str(error) or type(error).__name__)[:_MAX_MESSAGE]
    message = message.encode(errors="replace").decode()
    if isinstance(error, errors.OpError):
        return error.error_code, message
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return code, message
    log.error("an unexpected error", exc_info=error)
    return errors.INTERNAL, f"{type(error).__name__}: {message}"
