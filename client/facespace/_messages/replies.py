"""Turns a message from the server into the SDK's class, field by field, by name.

To read a new field of a reply, add it to the class under the same name. Its annotation says how
to read it: `X | None` is None when the server left the field unset, zero or empty.
"""

import inspect
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from operator import attrgetter
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message

from facespace._types.models import RunState
from facespace._types.results import AnyArray, Outcome
from facespace.errors import error_for
from facespace.v1 import media_pb2
lazy from facespace.arrays import from_message

type Converter = Callable[[Any], Any]

# What a value that only a newer server knows is read as. It must never be a match.
_ENUM_FALLBACKS = {Outcome: Outcome.UNKNOWN, RunState: RunState.RUNNING}


def decode[T](kind: Callable[..., T], message: Message, **given: object) -> T:
    """Make a `kind` from `message`. `given` has fields that do not come from the message."""
    values = {name: read(message) for name, read in _field_readers(kind, message.DESCRIPTOR)}
    return kind(**values | given)


def decode_array(message: media_pb2.Array) -> AnyArray:
    """Return a writable array."""
    return from_message(message).copy()


def enum_members[E: StrEnum](kind: type[E], proto_enum: EnumDescriptor) -> dict[int, E]:
    """Pair the proto's numbers with the SDK's members by name: OUTCOME_MATCH is Outcome.MATCH."""
    return {
        value.number: member
        for value in proto_enum.values
        for member in kind
        if value.name.endswith(f"_{member.name}")
    }


_MESSAGE_CONVERTERS: dict[str, Converter] = {
    "Array": decode_array,
    "Failure": lambda failure: error_for(failure.reason, failure.message, failure.subreason),
    "Timestamp": lambda time: datetime.fromtimestamp(time.seconds + time.nanos / 1e9, UTC),
}


@cache
def _field_readers(kind: Callable[..., object], message: Descriptor) -> list[tuple[str, Converter]]:
    """For each field of `kind` that the message has, a function from the message to its value."""
    fields = dict(message.fields_by_name)
    if "failure" in fields:
        fields["error"] = fields["failure"]
    annotations = get_type_hints(kind)
    return [
        (name, _field_reader(fields[name], annotations[name], parameter.default))
        for name, parameter in inspect.signature(kind).parameters.items()
        if name in fields
    ]


def _field_reader(field: FieldDescriptor, annotation: Any, default: object) -> Converter:
    name, optional = field.name, NoneType in get_args(annotation)
    if optional:
        annotation, default = get_args(annotation)[0], None
    convert = _converter(field, annotation)
    get = attrgetter(name)
    read: Converter = get if convert is None else lambda message: convert(get(message))
    if field.has_presence and default is not inspect.Parameter.empty:
        return lambda message: read(message) if message.HasField(name) else default
    if optional:
        return lambda message: read(message) or None
    return read


def _converter(field: FieldDescriptor, annotation: Any) -> Converter | None:
    """A function from protobuf's value to the annotated type, or None if they are the same."""
    if get_origin(annotation) is dict:
        # dict() is slow even on an empty protobuf map.
        return lambda entries: dict(entries) if entries else {}
    if get_origin(annotation) is tuple:
        convert = _converter(field, get_args(annotation)[0])
        if convert is None:
            return tuple
        # An item is None if it is an enum value that only a newer server knows.
        return lambda items: tuple([item for item in map(convert, items) if item is not None])
    if field.enum_type:
        members = enum_members(annotation, field.enum_type)
        return lambda number: members.get(number, _ENUM_FALLBACKS.get(annotation))
    if field.message_type:
        if field.message_type.name in _MESSAGE_CONVERTERS:
            return _MESSAGE_CONVERTERS[field.message_type.name]
        readers = _field_readers(annotation, field.message_type)
        return lambda message: annotation(**{name: read(message) for name, read in readers})
    return None
