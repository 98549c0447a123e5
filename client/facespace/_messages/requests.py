"""Puts a caller's arguments into a request, and says which of them is wrong."""

import reprlib
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from facespace._messages.replies import enum_members
from facespace._types.models import Rank
from facespace._types.records import Scope
from facespace._types.results import Framing
from facespace.errors import InvalidInputError
from facespace.v1 import access_pb2, gallery_pb2

FRAMINGS = enum_members(Framing, gallery_pb2.Framing.DESCRIPTOR)
_SCOPES = enum_members(Scope, access_pb2.Scope.DESCRIPTOR)

_PROTOBUF_ERRORS = (TypeError, ValueError, OverflowError, AttributeError)
_EXPECTED = {
    FieldDescriptor.TYPE_BOOL: "True or False",
    FieldDescriptor.TYPE_DOUBLE: "a number",
    FieldDescriptor.TYPE_INT32: "a whole number below 2**31",
    FieldDescriptor.TYPE_INT64: "a whole number below 2**63",
    FieldDescriptor.TYPE_UINT32: "a positive whole number below 2**32",
    FieldDescriptor.TYPE_STRING: "valid Unicode text",
    FieldDescriptor.TYPE_MESSAGE: "a dict whose keys and values are text",
}


def build[**P, M: Message](kind: Callable[P, M], *args: P.args, **fields: P.kwargs) -> M:
    """Make a message, or say which field's value is wrong, which protobuf does not.

    A write gets a new request id. Retries send the same message, so the server applies it once.
    """
    try:
        message = kind(*args, **fields)
    except _PROTOBUF_ERRORS as error:
        raise _wrong_field(kind, fields) from error
    if "request_id" in message.DESCRIPTOR.fields_by_name:
        message.request_id = secrets.token_hex(16)  # type: ignore[attr-defined]
    return message


def file_problem(error: Exception) -> str:
    """Why a file could not be used, without the errno and the path that OSError adds."""
    return getattr(error, "strerror", None) or str(error).rstrip(".")


def sizes(rank: Rank | None) -> Iterable[int] | None:
    """Wrap a single size in a list."""
    return rank if rank is None or isinstance(rank, Iterable) else [rank]


def names(value: Any) -> list[str]:
    """Wrap a single name in a list."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def framing_number(framing: str | None) -> Any:
    return None if framing is None else _enum_number("framing", framing, FRAMINGS)


def scope_numbers(scopes: Iterable[str]) -> list[Any]:
    return [_enum_number("scope", scope, _SCOPES) for scope in names(scopes)]


def _enum_number(what: str, name: str, members: Mapping[int, str]) -> int:
    for number, member in members.items():
        if name == member:
            return number
    raise InvalidInputError(
        f"There is no {what} {reprlib.repr(name)}. Choose one of {', '.join(members.values())}."
    )


def _wrong_field(kind: Callable[..., Message], fields: Mapping[str, object]) -> InvalidInputError:
    known = kind().DESCRIPTOR.fields_by_name
    for name, value in fields.items():
        if name not in known:
            return InvalidInputError(f"There is no option {name!r}. Use {', '.join(known)}.")
        try:
            kind(**{name: value})
        except _PROTOBUF_ERRORS:
            expected = _EXPECTED[known[name].type]
            return InvalidInputError(f"{name} cannot be {reprlib.repr(value)}. Pass {expected}.")
    return InvalidInputError(f"One of {', '.join(fields)} holds a value of the wrong type.")
