"""From plain values to protobuf messages, field by field and by name."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, cast

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message

from facespace import arrays
from facespace.errors import FacespaceError, wire_reasons

Converter = Callable[[Any], Any]


def reply[M: Message](kind: type[M], source: object = None, /, **fields: object) -> M:
    """A message of these `fields`, and for the others, of the attributes or items of `source`.

    None, or a name that the source lacks, leaves a field unset. A word such as "photo" stands for
    its enum value, seconds for a Timestamp, an array for an Array and an error for a Failure.
    """
    descriptor = cast(Descriptor, kind.DESCRIPTOR)
    values, converters = _read_fields(descriptor, source), _converters(descriptor)
    for name, value in fields.items():
        convert = converters[name]
        values[name] = convert(value) if convert and value is not None else value
    return kind(**values)


def next_page_token(ids: Sequence[int], page_size: int) -> str:
    return str(ids[-1]) if len(ids) == page_size else ""


def next_sorted_page_token(sort_keys: Sequence[tuple[float, int]], page_size: int) -> str:
    """What `requests.sort_key` reads."""
    return "{}-{}".format(*sort_keys[-1]) if len(sort_keys) == page_size else ""


def _read_fields(kind: Descriptor, source: Any) -> dict[str, Any]:
    is_mapping = isinstance(source, dict)
    values = {}
    for name, convert in _converters(kind).items():
        value = source.get(name) if is_mapping else getattr(source, name, None)
        if value is not None:
            values[name] = convert(value) if convert else value
    return values


@cache
def _converters(kind: Descriptor) -> Mapping[str, Converter | None]:
    """For each field. None where protobuf takes the value as it is."""
    return {field.name: _converter(field) for field in kind.fields}


def _converter(field: FieldDescriptor) -> Converter | None:
    convert: Converter
    if field.enum_type:
        convert = enum_values(field.enum_type).__getitem__
    elif is_map(field):
        return lambda entries: entries or None  # Protobuf is slow to copy even an empty map.
    elif kind := field.message_type:
        convert = _SPECIAL.get(kind.name, lambda value: _read_fields(kind, value))
    else:
        return None
    return (lambda values: [convert(each) for each in values]) if is_repeated(field) else convert


def is_map(field: FieldDescriptor) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_repeated(field: FieldDescriptor) -> bool:
    # Protobuf 5 has no `is_repeated`, and protobuf 7 no `label`.
    return bool(field.default_value == [])


def enum_values(enum: EnumDescriptor) -> dict[str, int]:
    """By their words, as "no_face" for OUTCOME_NO_FACE. The unspecified value has none."""
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    named = (value for value in enum.values if value.number)
    return {value.name.removeprefix(prefix).lower(): value.number for value in named}


def _timestamp(seconds: float) -> dict[str, int]:
    return {"seconds": int(seconds), "nanos": int(seconds % 1 * 1e6) * 1000}


def failure_fields(error: FacespaceError) -> dict[str, str]:
    reason, subreason = wire_reasons(error)
    return {"reason": reason, "message": str(error), "subreason": subreason}


_SPECIAL: dict[str, Converter] = {
    "Array": arrays.to_message,
    "Failure": failure_fields,
    "Timestamp": _timestamp,
}
