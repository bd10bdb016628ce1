"""`tf.errors`: what running a graph raises."""

from __future__ import annotations

from typing import Any, ClassVar

from graphc import ir

OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND = range(6)
ALREADY_EXISTS, PERMISSION_DENIED, RESOURCE_EXHAUSTED, FAILED_PRECONDITION = range(6, 10)
ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS = range(10, 16)
UNAUTHENTICATED = 16

_BY_CODE: dict[int, type[OpError]] = {}


class OpError(Exception):
    """An operation failed while the graph ran."""

    code: ClassVar[int] = UNKNOWN

    def __init_subclass__(cls) -> None:
        _BY_CODE.setdefault(cls.code, cls)

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(node_def, op, message)
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self.code if error_code is None else error_code

    def __str__(self) -> str:
        return self.message


class CancelledError(OpError):
    code = CANCELLED


class UnknownError(OpError):
    code = UNKNOWN


class InvalidArgumentError(OpError):
    code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    code = NOT_FOUND


class AlreadyExistsError(OpError):
    code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    code = FAILED_PRECONDITION


class AbortedError(OpError):
    code = ABORTED


class OutOfRangeError(OpError):
    code = OUT_OF_RANGE


class UnimplementedError(OpError):
    code = UNIMPLEMENTED


class InternalError(OpError):
    code = INTERNAL


class UnavailableError(OpError):
    code = UNAVAILABLE


class DataLossError(OpError):
    code = DATA_LOSS


class UnauthenticatedError(OpError):
    code = UNAUTHENTICATED


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    return _BY_CODE[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    return cls.code


def located(message: str, origin: ir.Origin | None) -> str:
    if origin is None:
        return message
    return f"{message}\n\t[[node {origin.op} (defined at {origin.file}:{origin.line})]]"


def at_op(kind: type[OpError], op: Any, message: str) -> OpError:
    """An error that names the operation and the line of the user's program that made it."""
    return kind(None, op, located(message, op.origin))


def from_check(failure: ir.CheckError, op: Any) -> OpError:
    return _BY_CODE[globals()[failure.code]](None, op, located(failure.message, failure.origin))
