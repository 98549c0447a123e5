"""Serves the console's files. They are the same for everyone, and need no key."""

import base64
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from facespace.errors import CancelledError
from facespace_server.transports.http.connection import HttpConnection

_PACKAGE = Path(__file__).parents[2]
_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class ConsoleFiles:
    """Serves `/` and the files under /console, and gives every other request to `otherwise`."""

    def __init__(self, otherwise: Callable[[HttpConnection], None]) -> None:
        self._otherwise = otherwise
        # Read once, so that no request's path ever reaches the file system.
        self._files = {
            f"/{path.relative_to(_PACKAGE).as_posix()}".encode(): (content_type, path.read_bytes())
            for path in (_PACKAGE / "console").rglob("*")
            if (content_type := _CONTENT_TYPES.get(path.suffix))
        }
        self._files[b"/"] = self._files.pop(b"/console/index.html")
        self._headers = {
            "content-security-policy": _content_security_policy(),
            "cross-origin-opener-policy": "same-origin",
            "referrer-policy": "no-referrer",
        }

    def handle(self, connection: HttpConnection) -> None:
        file = self._files.get(connection.raw_path)
        if file and connection.method in ("GET", "HEAD"):
            with suppress(CancelledError):  # The browser went away.
                connection.respond(200, *file, self._headers)
        else:
            self._otherwise(connection)


def _content_security_policy() -> str:
    # A model's report is shown in a frame, which inherits this policy. So the report's one style
    # sheet is allowed by its hash, as it stands between the page's style tags.
    report_style = "\n" + (_PACKAGE / "report" / "page.css").read_text().rstrip("\n")
    report_hash = base64.b64encode(hashlib.sha256(report_style.encode()).digest()).decode()
    return "; ".join(
        [
            "default-src 'none'",
            "script-src 'self'",
            f"style-src 'self' 'sha256-{report_hash}'",
            "img-src 'self' blob: data:",
            "connect-src 'self'",
            "frame-src blob:",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
            "require-trusted-types-for 'script'",
        ]
    )
