"""The facespace SDK.

with Client("127.0.0.1:50051", key=key) as client:
    staff = client.gallery("staff")
    staff.enroll("Ada", ["ada1.jpg", "ada2.jpg"])
    print(staff.identify("visitor.jpg").subject)  # "Ada", or None for a stranger
"""

from importlib import import_module
from typing import TYPE_CHECKING

from facespace._generated.recipe_options import RecipeOptions
from facespace._types.models import (
    Basis,
    Model,
    Rate,
    Recipe,
    Report,
    Run,
    RunState,
    Trial,
)
from facespace._types.records import (
    AuditEvent,
    Erasure,
    Finding,
    GalleryInfo,
    Key,
    Restoration,
    Sample,
    Scope,
    ServerInfo,
    SignInCode,
    Subject,
)
from facespace._types.results import (
    Box,
    Candidate,
    ComparedFace,
    Comparison,
    DetectedFace,
    EnrolledItem,
    EnrolledSample,
    Enrollment,
    EnrollmentWarning,
    Framing,
    Identification,
    IdentifiedItem,
    Outcome,
    Point,
    Quality,
    Reconstruction,
    Verification,
)
from facespace._types.sightings import (
    Attendance,
    EmbeddedFace,
    EmbeddedPhoto,
    Group,
    GroupedFace,
    Grouping,
    NamedGroup,
    Sighting,
)
from facespace._types.visits import Visit
from facespace.errors import (
    AlreadyExistsError,
    AuthenticationError,
    CancelledError,
    CorruptDataError,
    DeadlineError,
    FacespaceError,
    InvalidInputError,
    NobodyEnrolledError,
    NoFaceError,
    NotFoundError,
    NotReadyError,
    PermissionDeniedError,
    PoorQualityError,
    SeveralFacesError,
    StorageFullError,
    TooLargeError,
    UnavailableError,
)

if TYPE_CHECKING:
    from facespace._client import Client
    from facespace._gallery import Gallery
    from facespace._generated.async_client import AsyncClient
    from facespace._generated.async_gallery import AsyncGallery
    from facespace._messages.images import ImageInput, Picture
    from facespace._transport.settings import is_loopback
else:
    # Imported on first use, because they load gRPC and protobuf.
    _MODULES = {
        "AsyncClient": "_generated.async_client",
        "AsyncGallery": "_generated.async_gallery",
        "Client": "_client",
        "Gallery": "_gallery",
        "ImageInput": "_messages.images",
        "Picture": "_messages.images",
        "is_loopback": "_transport.settings",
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
    "Attendance",
    "AuditEvent",
    "AuthenticationError",
    "Basis",
    "Box",
    "CancelledError",
    "Candidate",
    "Client",
    "ComparedFace",
    "Comparison",
    "CorruptDataError",
    "DeadlineError",
    "DetectedFace",
    "EmbeddedFace",
    "EmbeddedPhoto",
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
    "Group",
    "GroupedFace",
    "Grouping",
    "Identification",
    "IdentifiedItem",
    "ImageInput",
    "InvalidInputError",
    "Key",
    "Model",
    "NamedGroup",
    "NoFaceError",
    "NobodyEnrolledError",
    "NotFoundError",
    "NotReadyError",
    "Outcome",
    "PermissionDeniedError",
    "Picture",
    "Point",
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
    "SeveralFacesError",
    "Sighting",
    "SignInCode",
    "StorageFullError",
    "Subject",
    "TooLargeError",
    "Trial",
    "UnavailableError",
    "Verification",
    "Visit",
    "is_loopback",
]
