"""Protobuf messages as JSON, and back.

It differs from protobuf's own mapping where that would surprise a user of curl: ids are numbers,
enum values are words such as "no_face", and an image can be just its base64 or its data URL.
"""

import base64
import re
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from facespace.errors import InvalidInputError
from facespace.v1.media_pb2 import Image
from facespace_server.api.replies import enum_values, is_map, is_repeated

IMAGE = Image.DESCRIPTOR
TIMESTAMP = "google.protobuf.Timestamp"
INTEGER_RANGES = {
    FieldDescriptor.TYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.TYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.TYPE_UINT32: range(2**32),
}
_DATA_URL = re.compile(r"data:[^,]{0,100};base64,")


def to_json(message: Any) -> Any:
    """Every field is there. One that is not set is null, or else 0, empty or false."""
    if message.DESCRIPTOR.full_name == TIMESTAMP:
        return message.ToJsonString()
    values = {}
    for field, write in _writers(message.DESCRIPTOR):
        unset = field.has_presence and not message.HasField(field.name)
        values[field.name] = None if unset else write(getattr(message, field.name))
    return values


def from_json(kind: type[Message], value: object) -> Message:
    """Numbers and booleans may be given as text, as they are in a query."""
    return kind(**_read_message(kind.DESCRIPTOR, value, "The body"))


def from_pairs(kind: type[Message], pairs: Iterable[tuple[str, object]]) -> Message:
    """From a query or a form, such as `recipe.rank=18&recipe.rank=4&metadata.floor=2`."""
    return from_json(kind, _nested(kind.DESCRIPTOR, pairs))


def decode_base64(text: str) -> bytes:
    """Also from a data URL, with line breaks, or in the URL-safe alphabet. Raises ValueError."""
    if prefix := _DATA_URL.match(text):
        text = text[prefix.end() :]
    text = "".join(text.split()).rstrip("=").replace("-", "+").replace("_", "/")
    return base64.b64decode(text, padded=False, validate=True)


@cache
def _writers(kind: Descriptor) -> list[tuple[FieldDescriptor, Callable[[Any], Any]]]:
    def writer(field: FieldDescriptor) -> Callable[[Any], Any]:
        if is_map(field):
            return lambda entries: dict(sorted(entries.items()))
        write = _value_writer(field)
        return (lambda values: [write(each) for each in values]) if is_repeated(field) else write

    return [(field, writer(field)) for field in kind.fields]


def _value_writer(field: FieldDescriptor) -> Callable[[Any], Any]:
    if field.message_type:
        return to_json
    if field.enum_type:
        return {number: word for word, number in enum_values(field.enum_type).items()}.get
    if field.type == field.TYPE_BYTES:
        return lambda data: base64.b64encode(data).decode()
    return lambda value: value


def _field(kind: Any, name: str) -> FieldDescriptor:
    field: FieldDescriptor | None = kind.fields_by_name.get(name)
    if field is None:
        known = ", ".join(kind.fields_by_name) or "none"
        raise InvalidInputError(f"There is no field {reprlib.repr(name)} here. There are: {known}.")
    return field


def _nested(kind: Any, pairs: Iterable[tuple[str, object]]) -> dict[str, Any]:
    by_field = defaultdict(list)
    for path, value in pairs:
        name, _, rest = path.partition(".")
        by_field[_field(kind, name)].append((rest, value))
    values: dict[str, Any] = {}
    for field, given in by_field.items():
        is_dotted = [bool(rest) for rest, _ in given]
        if all(is_dotted) and field.message_type:
            values[field.name] = (
                dict(given) if is_map(field) else _nested(field.message_type, given)
            )
        elif any(is_dotted) or (len(given) > 1 and not is_repeated(field)):
            raise InvalidInputError(f"{field.name} is given twice, or as if it had parts.")
        else:
            values[field.name] = [each for _, each in given] if is_repeated(field) else given[0][1]
    return values


def _read_message(kind: Any, value: object, what: str) -> dict[str, Any]:
    if kind is IMAGE and isinstance(value, str):
        value = {"encoded": value}
    if not isinstance(value, dict):
        raise InvalidInputError(f"{what} must be a JSON object.")
    given = ((_field(kind, name), each) for name, each in value.items() if each is not None)
    return {field.name: _read_field(field, each) for field, each in given}


def _read_field(field: FieldDescriptor, value: object) -> Any:
    if is_map(field):
        if not isinstance(value, dict):
            raise InvalidInputError(f"{field.name} must be a JSON object of texts.")
        return {_read_text(field, key): _read_text(field, each) for key, each in value.items()}
    if is_repeated(field):
        return [
            _read_value(field, each) for each in (value if isinstance(value, list) else [value])
        ]
    return _read_value(field, value)


def _read_value(field: FieldDescriptor, value: Any) -> Any:
    if field.message_type and field.message_type.full_name == TIMESTAMP:
        return _read_time(field, value)
    if field.message_type:
        return _read_message(field.message_type, value, field.name)
    if field.type == field.TYPE_STRING:
        return _read_text(field, value)
    if field.enum_type:
        return _read_word(field, value, enum_values(field.enum_type))
    if field.type == field.TYPE_BOOL:
        return _read_word(field, value, {"true": True, "false": False, "1": True, "0": False})
    try:
        if field.type == field.TYPE_BYTES:
            return value if isinstance(value, bytes) else decode_base64(_read_text(field, value))
        if field.type not in INTEGER_RANGES:
            return float(str(value))
        if (number := int(str(value))) in INTEGER_RANGES[field.type]:
            return number
    except ValueError:
        pass
    if field.type == field.TYPE_BYTES:
        raise _wrong(field, value, "base64, or a data URL. The server opens no path or URL")
    allowed = INTEGER_RANGES.get(field.type)
    wanted = f"a whole number from {allowed[0]} to {allowed[-1]}" if allowed else "a number"
    raise _wrong(field, value, wanted)


def _read_text(field: FieldDescriptor, value: object) -> str:
    # JSON can spell half of a surrogate pair, which is no character.
    if isinstance(value, str) and (value.isascii() or not re.search("[\ud800-\udfff]", value)):
        return value
    raise _wrong(field, value, "text")


def _read_time(field: FieldDescriptor, value: object) -> Timestamp:
    """With no offset it would be a guess, since the server need not share the caller's zone."""
    time = Timestamp()
    with suppress(ValueError, OverflowError):
        # In a query, a plus sign that was not escaped arrives as a space.
        moment = datetime.fromisoformat(re.sub(r" (\d\d:\d\d)$", r"+\1", _read_text(field, value)))
        if moment.tzinfo:
            time.FromDatetime(moment)
            return time
    raise _wrong(field, value, "a time with its offset, such as 2030-01-31T09:00:00Z")


def _read_word(field: FieldDescriptor, value: object, meanings: dict[str, Any]) -> Any:
    if (word := str(value).lower()) not in meanings:
        raise _wrong(field, value, f"one of {', '.join(meanings)}")
    return meanings[word]


def _wrong(field: FieldDescriptor, value: object, wanted: str) -> InvalidInputError:
    return InvalidInputError(f"{field.name} holds {reprlib.repr(value)}. It must be {wanted}.")
