"""What a failed call means: which error it is, and whether and when to try again."""

import random
import re
import time
from typing import Any

import grpc

from facespace import errors, limits
from facespace._transport.settings import ChannelSettings

_BY_STATUS = {kind.status: kind for kind in errors.FacespaceError.__subclasses__()}

# Default deadlines, in seconds.
QUICK = 60.0
SLOW = 30 * 60.0  # for calls that may have to train first, or that read a whole gallery
TRANSFER = 24 * 60 * 60.0

# Retry long enough for a server to restart, but fail fast on an address that has never answered.
_RETRY_SECONDS = 30.0
_RETRY_SECONDS_UNREACHED = 1.0
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.5

# gRPC tells the causes of UNAVAILABLE apart only in its error text.
_UNKNOWN_HOST = re.compile("(?i)errors? resolving|resolution|resolver")
_NOT_CONNECTED = re.compile(f"{_UNKNOWN_HOST.pattern}|failed to connect|all backends")
_NO_ANSWER = re.compile("(?i)refused|timed out|timeout|unreachable|no route|cannot assign")
# grpc.aio puts this in place of the real status when a stream ends in the middle of a write.
_STATUS_LOST = "Internal error from Core"


class ChannelState:
    """What a client's calls share: its settings, and whether the server has ever answered."""

    def __init__(self, settings: ChannelSettings) -> None:
        self.settings = settings
        self.reached = False
        self.closed = False

    def check_open(self) -> None:
        if self.closed:
            raise errors.CancelledError("The client is closed. Make a new one.")


class Attempts:
    """The attempts at one call, which share its deadline."""

    def __init__(self, state: ChannelState, default_timeout: float) -> None:
        self._state = state
        self._timeout = state.settings.timeout or default_timeout
        self._deadline = time.monotonic() + self._timeout
        self._failing_since: float | None = None
        self._pause = _FIRST_PAUSE
        self._details = ""

    def remaining(self) -> float:
        """The time that the next attempt has."""
        self._state.check_open()
        return self._deadline - time.monotonic()

    def pause_after(self, failure: grpc.RpcError, *, repeatable: bool = True) -> float:
        """Say how long to wait before the next attempt, or raise the error to give up with."""
        self._state.check_open()
        error = self._error_for(failure)
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        seconds = _RETRY_SECONDS if self._state.reached else _RETRY_SECONDS_UNREACHED
        give_up = min(self._failing_since + seconds, self._deadline - self._pause - 0.05)
        if not (repeatable and isinstance(error, errors.UnavailableError) and now < give_up):
            raise error from None
        pause = min(self._pause * random.uniform(0.5, 1), give_up - now)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return pause

    def _error_for(self, failure: grpc.RpcError) -> errors.FacespaceError:
        settings = self._state.settings
        status, details = failure.code().name, failure.details() or ""
        if status == "UNAUTHENTICATED" and not settings.key:
            return errors.AuthenticationError(
                "No key was given. Pass one or set FACESPACE_KEY: "
                "the first is in admin.key, in the server's data directory."
            )
        pairs: Any = failure.trailing_metadata()
        trailers = dict(tuple(pairs or ()))
        if reason := trailers.get(errors.REASON_HEADER):
            self._state.reached = True
            return errors.error_for(reason, details, trailers.get(errors.SUBREASON_HEADER, ""))
        if status == "DEADLINE_EXCEEDED":
            return errors.DeadlineError(
                f"{settings.address} did not answer within {self._timeout:g} s, though a write "
                "may still have been made. Try again, or allow more time (FACESPACE_TIMEOUT)."
            )
        if status == "RESOURCE_EXHAUSTED" and "larger than max" in details:
            return errors.TooLargeError(
                f"{details}. A message holds {limits.MESSAGE_BYTES:,} bytes: send or ask for less."
            )
        if status == "RESOURCE_EXHAUSTED":
            self._state.reached = True
            return errors.UnavailableError(f"{settings.address} is overloaded. Try again soon.")
        # A server that is stopping cancels the calls that it has not begun.
        if status in ("UNAVAILABLE", "CANCELLED") or details == _STATUS_LOST:
            self._state.reached |= not _NOT_CONNECTED.search(details)
            # A host may have several addresses. A TLS failure at one explains more than a refused
            # connection at another, so keep the earlier details.
            if not (self._details and _NO_ANSWER.search(details)):
                self._details = details
            return errors.UnavailableError(self._connection_advice(self._details))
        if status == "UNIMPLEMENTED":
            return errors.FacespaceError(
                f"{settings.address} does not know this call. "
                "Check that it is a facespace server, and no older than this SDK."
            )
        return _BY_STATUS.get(status, errors.FacespaceError)(details or f"The call was {status}.")

    def _connection_advice(self, details: str) -> str:
        settings = self._state.settings
        address, details = settings.address, details.lower()
        if self._state.reached:
            return f"The server at {address} has stopped answering. Check that it is running."
        if _UNKNOWN_HOST.search(details):
            return f"The host of {address} is not known. Check the address."
        if _NO_ANSWER.search(details):
            return (
                f"No server answers at {address}. Start one with `facespace serve`, "
                "or name the right address (FACESPACE_ADDRESS)."
            )
        if settings.credentials is None:
            return (
                f"{address} closed the connection. If it expects TLS, "
                "set FACESPACE_TLS=1, or name its authority in FACESPACE_CA_CERT."
            )
        if "hostname" in details or "peer name" in details:
            return (
                f"The TLS certificate of {address} is for another name. "
                "Connect by that name, or give it as server_name (FACESPACE_SERVER_NAME)."
            )
        if "certificate_verify_failed" in details:
            return (
                f"The TLS certificate of {address} is not trusted, or has expired. "
                "Name its authority's certificate as ca_cert (FACESPACE_CA_CERT)."
            )
        return (
            f"TLS with {address} failed. Check that it serves TLS, and whether it wants a client "
            "certificate (FACESPACE_CLIENT_CERT and FACESPACE_CLIENT_KEY)."
        )
