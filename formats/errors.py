"""The exception classes and status codes of `tf.errors`."""

from typing import Any, ClassVar

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OperatorNotAllowedInGraphError(TypeError):
    """Python needs a tensor's value, which only a run has."""


class OpError(Exception):
    """A failure while running a graph or using a file. `op` and `node_def` are None if no op is to blame."""

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int) -> None:
        super().__init__(message)
        self._node_def = node_def
        self.op = op
        self.message = message
        self.error_code = error_code

    @property
    def node_def(self) -> Any:
        """The NodeDef of the op that failed."""
        return getattr(self.op, "node_def", None) if self._node_def is None else self._node_def

    def __str__(self) -> str:
        return str(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        # An op would drag its whole graph along, and means nothing in another process.
        # Users' subclasses have constructors of their own, so none is called.
        return Exception.__new__, (type(self), self.message), {**vars(self), "op": None}


class _CodedError(OpError):
    """An error whose class fixes its status code."""

    _code: ClassVar[int]

    def __init__(self, node_def: Any, op: Any, message: str) -> None:
        super().__init__(node_def, op, message, self._code)


class CancelledError(_CodedError):
    """The work was called off, as when its queue or session closes."""

    _code = CANCELLED


class UnknownError(_CodedError):
    """A failure that fits no other class."""

    _code = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int = UNKNOWN) -> None:
        OpError.__init__(self, node_def, op, message, error_code)


class InvalidArgumentError(_CodedError):
    """An operand has a value or shape that the op cannot take."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(_CodedError):
    """The time allowed ran out."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(_CodedError):
    """A file, key or resource is missing."""

    _code = NOT_FOUND


class AlreadyExistsError(_CodedError):
    """The file or resource to be made is there already."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(_CodedError):
    """The caller may not do this."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(_CodedError):
    """Memory, disk space or a quota is used up."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(_CodedError):
    """Something had to happen first, such as initializing a variable."""

    _code = FAILED_PRECONDITION


class AbortedError(_CodedError):
    """The work clashed with other work, and may be tried again."""

    _code = ABORTED


class OutOfRangeError(_CodedError):
    """An input has no more elements."""

    _code = OUT_OF_RANGE


class UnimplementedError(_CodedError):
    """The request is valid but not supported."""

    _code = UNIMPLEMENTED


class InternalError(_CodedError):
    """An invariant of the implementation was broken."""

    _code = INTERNAL


class UnavailableError(_CodedError):
    """A device or service cannot be reached for now."""

    _code = UNAVAILABLE


class DataLossError(_CodedError):
    """Stored data is truncated or corrupt."""

    _code = DATA_LOSS


class UnauthenticatedError(_CodedError):
    """The caller's credentials are missing or not valid."""

    _code = UNAUTHENTICATED


_CLASSES: dict[int, Any] = {cls._code: cls for cls in _CodedError.__subclasses__()}
_CODES = {cls: code for code, cls in _CLASSES.items()}


def exception_type_from_error_code(error_code: int) -> Any:
    """Return the exception class of a status code."""
    return _CLASSES[error_code]


def error_code_from_exception_type(cls: type) -> int:
    """Return the status code of an exception class, or UNKNOWN if it has none."""
    return _CODES.get(cls, UNKNOWN)
