"""What a call is, and how a caller's arguments are checked on their way into its request."""

import reprlib
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from facespace._models import Rank
from facespace.errors import InvalidInputError

M = TypeVar("M", bound=Message)
P = ParamSpec("P")
T = TypeVar("T")

# Default deadlines, in seconds.
QUICK = 60.0
SLOW = 30 * 60.0  # for calls that may have to train first, or that walk a whole gallery
TRANSFER = 24 * 60 * 60.0

_REFUSALS = (TypeError, ValueError, OverflowError, AttributeError)
_EXPECTED = {
    FieldDescriptor.TYPE_BOOL: "True or False",
    FieldDescriptor.TYPE_DOUBLE: "a number",
    FieldDescriptor.TYPE_INT32: "a whole number below 2**31",
    FieldDescriptor.TYPE_INT64: "a whole number below 2**63",
    FieldDescriptor.TYPE_UINT32: "a positive whole number below 2**32",
    FieldDescriptor.TYPE_STRING: "valid Unicode text",
    FieldDescriptor.TYPE_MESSAGE: "a dict whose keys and values are text",
}


@dataclass(slots=True)
class Call(Generic[T]):
    """One call, ready for either transport: the RPC's name, its request, and how to read its reply.

    It is built once and sent again unchanged, so every retry carries the same request id.
    """

    method: str
    request: Any
    read: Callable[[Any], T]
    timeout: float = QUICK


Page = tuple[list[T], str]


def build(kind: Callable[P, M], *args: P.args, **fields: P.kwargs) -> M:
    """Make a message, or say which field's value is wrong, which protobuf does not."""
    try:
        return kind(*args, **fields)
    except _REFUSALS as error:
        raise _blame(kind, fields) from error


def cause(error: Exception) -> str:
    """Why a file could not be used, without the errno and the path that OSError adds."""
    return getattr(error, "strerror", None) or str(error).rstrip(".")


def request_id() -> str:
    return secrets.token_hex(16)


def sizes(rank: Rank | None) -> Iterable[int] | None:
    """One size or several, as several."""
    return rank if rank is None or isinstance(rank, Iterable) else [rank]


def wire_value(what: str, word: str, words: Mapping[int, str]) -> Any:
    """The number that stands for `word` in an enumeration."""
    for number, known in words.items():
        if word == known:
            return number
    raise InvalidInputError(
        f"There is no {what} {reprlib.repr(word)}. Choose one of {', '.join(words.values())}."
    )


def _blame(kind: Callable[..., Message], fields: Mapping[str, object]) -> InvalidInputError:
    known = kind().DESCRIPTOR.fields_by_name
    for name, value in fields.items():
        if name not in known:
            return InvalidInputError(f"There is no option {name!r}. Use {', '.join(known)}.")
        try:
            kind(**{name: value})
        except _REFUSALS:
            expected = _EXPECTED[known[name].type]
            return InvalidInputError(f"{name} cannot be {reprlib.repr(value)}. Pass {expected}.")
    return InvalidInputError(f"One of {', '.join(fields)} holds a value of the wrong type.")
