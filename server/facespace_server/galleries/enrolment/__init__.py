"""The `enroller` captures faces, stores them in one `transaction`, and gives `warnings`."""

from facespace_server.galleries.enrolment.enroller import Enroller, NewImage

__all__ = ["Enroller", "NewImage"]
