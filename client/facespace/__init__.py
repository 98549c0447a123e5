"""The facespace SDK.

with Client("127.0.0.1:50051", key=key) as client:
    staff = client.gallery("staff")
    staff.enroll("Ada", ["ada1.jpg", "ada2.jpg"])
    print(staff.identify("visitor.jpg").subject)  # "Ada", or None for a stranger
"""

from facespace._async_client import AsyncClient
from facespace._async_gallery import AsyncGallery
from facespace._client import Client
from facespace._gallery import Gallery
from facespace._images import ImageInput, Picture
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
    Reconstruction,
    Verification,
)
from facespace._settings import is_loopback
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
    StorageFullError,
    TooLargeError,
    UnavailableError,
)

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
