"""The facespace SDK.

with Client("127.0.0.1:50051", key=key) as client:
    staff = client.gallery("staff")
    staff.enroll("Ada", ["ada1.jpg", "ada2.jpg"])
    print(staff.identify("visitor.jpg").subject)  # "Ada", or None for a stranger
"""

from importlib import import_module
from typing import TYPE_CHECKING

from facespace._models import (
    Basis,
    Model,
    Rate,
    Recipe,
    RecipeOptions,
    Report,
    Run,
    RunState,
    Trial,
)
from facespace._records import (
    AuditEvent,
    Erasure,
    Finding,
    GalleryInfo,
    Key,
    Restoration,
    Sample,
    Scope,
    ServerInfo,
    Subject,
)
from facespace._results import (
    Box,
    Candidate,
    EnrolledItem,
    EnrolledSample,
    Enrollment,
    EnrollmentWarning,
    Framing,
    Identification,
    IdentifiedItem,
    Outcome,
    Quality,
    Reconstruction,
    Verification,
)
from facespace.errors import (
    AlreadyExistsError,
    AuthenticationError,
    CancelledError,
    CorruptDataError,
    DeadlineError,
    FacespaceError,
    InvalidInputError,
    NoFaceError,
    NotFoundError,
    NotReadyError,
    PermissionDeniedError,
    PoorQualityError,
    StorageFullError,
    TooLargeError,
    UnavailableError,
)

if TYPE_CHECKING:
    from facespace._async_client import AsyncClient
    from facespace._async_gallery import AsyncGallery
    from facespace._client import Client
    from facespace._gallery import Gallery
    from facespace._images import ImageInput, Picture
    from facespace._settings import is_loopback
else:
    # These load gRPC and protobuf, which whoever wants only the errors and limits can do without.
    _MODULES = {
        "AsyncClient": "_async_client",
        "AsyncGallery": "_async_gallery",
        "Client": "_client",
        "Gallery": "_gallery",
        "ImageInput": "_images",
        "Picture": "_images",
        "is_loopback": "_settings",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'facespace' has no attribute {name!r}")
        return getattr(import_module(f"facespace.{_MODULES[name]}"), name)

    def __dir__():
        return __all__


__all__ = [
    "AlreadyExistsError",
    "AsyncClient",
    "AsyncGallery",
    "AuditEvent",
    "AuthenticationError",
    "Basis",
    "Box",
    "CancelledError",
    "Candidate",
    "Client",
    "CorruptDataError",
    "DeadlineError",
    "EnrolledItem",
    "EnrolledSample",
    "Enrollment",
    "EnrollmentWarning",
    "Erasure",
    "FacespaceError",
    "Finding",
    "Framing",
    "Gallery",
    "GalleryInfo",
    "Identification",
    "IdentifiedItem",
    "ImageInput",
    "InvalidInputError",
    "Key",
    "Model",
    "NoFaceError",
    "NotFoundError",
    "NotReadyError",
    "Outcome",
    "PermissionDeniedError",
    "Picture",
    "PoorQualityError",
    "Quality",
    "Rate",
    "Recipe",
    "RecipeOptions",
    "Reconstruction",
    "Report",
    "Restoration",
    "Run",
    "RunState",
    "Sample",
    "Scope",
    "ServerInfo",
    "StorageFullError",
    "Subject",
    "TooLargeError",
    "Trial",
    "UnavailableError",
    "Verification",
    "is_loopback",
]
