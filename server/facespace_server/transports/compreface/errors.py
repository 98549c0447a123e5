"""CompreFace's error codes, and the one that each of our errors gets."""

from enum import IntEnum

from facespace import errors
from facespace_server.transports.http.routes import status_of


class ErrorCode(IntEnum):
    OTHER = 0
    EMPTY_FIELD = 5
    BAD_KEY = 10
    IMAGE_NOT_FOUND = 11
    MISSING_HEADER = 20
    NOT_BASE64 = 21
    CONSTRAINT = 26
    NO_FACE = 28
    SEVERAL_FACES = 31
    NOT_ALLOWED = 32
    MISSING_PARAMETER = 33
    MISSING_PART = 34
    BAD_ARGUMENT = 36
    SERVER_FAULT = 41
    SUBJECT_NOT_FOUND = 42
    SUBJECT_EXISTS = 43


class CompreFaceError(errors.InvalidInputError):
    """An error for which CompreFace has a code of its own."""

    def __init__(self, code: ErrorCode, message: str, http_status: int = 400) -> None:
        super().__init__(message)
        self.code, self.http_status = code, http_status


def status_and_code(error: errors.FacespaceError) -> tuple[int, ErrorCode]:
    status = status_of(error)
    match error:
        case CompreFaceError():
            return error.http_status, error.code
        case errors.AuthenticationError():
            return 404, ErrorCode.BAD_KEY  # CompreFace never answers 401.
        case errors.NoFaceError():
            return 400, ErrorCode.NO_FACE
        case errors.SeveralFacesError():
            return status, ErrorCode.SEVERAL_FACES
        case errors.InvalidInputError():
            return status, ErrorCode.CONSTRAINT
        case errors.PermissionDeniedError():
            return status, ErrorCode.NOT_ALLOWED
        case errors.NotFoundError():
            return status, ErrorCode.SUBJECT_NOT_FOUND
    return status, ErrorCode.SERVER_FAULT if status >= 500 else ErrorCode.OTHER
