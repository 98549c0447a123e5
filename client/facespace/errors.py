"""Everything that can go wrong, as the server raises it and as the SDK raises it again."""

from typing import ClassVar

REASON_HEADER = "facespace-reason"
SUBREASON_HEADER = "facespace-subreason"


class FacespaceError(Exception):
    """The base of every error. Its text names the cause and says what to do.

    On the wire, `status` is the name of the gRPC status code, and `reason`, which travels in the
    trailer `facespace-reason`, tells apart the errors that share one.
    """

    status: ClassVar[str] = "INTERNAL"
    reason: ClassVar[str] = "INTERNAL"


class InvalidInputError(FacespaceError):
    """An image, array, name or option cannot be used."""

    status, reason = "INVALID_ARGUMENT", "INVALID_INPUT"


class NoFaceError(InvalidInputError):
    """The image shows no usable face."""

    reason = "NO_FACE"


class PoorQualityError(NoFaceError):
    """The face is too poor to tell people apart, and so cannot be a sample."""

    reason = "POOR_QUALITY"


class SeveralFacesError(InvalidInputError):
    """The image shows several faces of similar size, where one is needed."""

    reason = "SEVERAL_FACES"


class TooLargeError(InvalidInputError):
    """The input is past a stated limit."""

    reason = "TOO_LARGE"


class NotFoundError(FacespaceError):
    """No such gallery, subject, sample, model, run or key."""

    status, reason = "NOT_FOUND", "NOT_FOUND"


class AlreadyExistsError(FacespaceError):
    """The name is taken."""

    status, reason = "ALREADY_EXISTS", "ALREADY_EXISTS"


class NotReadyError(FacespaceError):
    """The call is valid, but something else has to happen first."""

    status, reason = "FAILED_PRECONDITION", "NOT_READY"


class NobodyEnrolledError(NotReadyError):
    """The call needs a gallery in which someone has been enrolled."""

    reason = "NOBODY_ENROLLED"


class CancelledError(FacespaceError):
    """The call or the training run was cancelled."""

    status, reason = "CANCELLED", "CANCELLED"


class AuthenticationError(FacespaceError):
    """The key is missing, wrong or revoked."""

    status, reason = "UNAUTHENTICATED", "BAD_KEY"


class PermissionDeniedError(FacespaceError):
    """The key lacks the scope, or is limited to other galleries."""

    status, reason = "PERMISSION_DENIED", "PERMISSION_DENIED"


class UnavailableError(FacespaceError):
    """The server or its database is down or overloaded. The call may be tried again."""

    status, reason = "UNAVAILABLE", "UNAVAILABLE"


class DeadlineError(FacespaceError):
    """The call ran out of time. A write may still have been committed."""

    status, reason = "DEADLINE_EXCEEDED", "DEADLINE"


class StorageFullError(FacespaceError):
    """The server's disk is full. Nothing was written and nothing was lost."""

    status, reason = "RESOURCE_EXHAUSTED", "STORAGE_FULL"


class CorruptDataError(FacespaceError):
    """Stored data fails its checksum."""

    status, reason = "DATA_LOSS", "CORRUPT_DATA"


def wire_reasons(error: FacespaceError) -> tuple[str, str]:
    """The reason and the subreason that `error` is reported with.

    A client cannot classify a reason that it does not know. So a newer kind of error travels under
    its parent's reason, with its own as the subreason.
    """
    if isinstance(error, PoorQualityError | SeveralFacesError | NobodyEnrolledError):
        [parent] = type(error).__bases__
        return vars(parent)["reason"], error.reason
    return error.reason, ""


def error_for(reason: str, message: str, subreason: str = "") -> FacespaceError:
    """Rebuild a reported error, as the most specific class that this SDK knows."""
    kinds = [FacespaceError]
    for kind in kinds:
        kinds.extend(kind.__subclasses__())
    known = (kind for wanted in (subreason, reason) for kind in kinds if kind.reason == wanted)
    return next(known, FacespaceError)(message)
