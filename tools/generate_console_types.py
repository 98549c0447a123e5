"""Writes the API's messages and calls as TypeScript declarations, for checking the console.

Usage: generate_console_types.py FILE
"""

import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from facespace import v1
from facespace_server.api.replies import enum_values, is_map, is_repeated
from facespace_server.transports.http.messages import TIMESTAMP

_SCALARS = {
    FieldDescriptor.TYPE_BOOL: "boolean",
    FieldDescriptor.TYPE_BYTES: "string",
    FieldDescriptor.TYPE_STRING: "string",
}


def declarations() -> Iterator[str]:
    modules = (each.name for each in pkgutil.iter_modules(v1.__path__, f"{v1.__name__}."))
    files = (import_module(name).DESCRIPTOR for name in modules if name.endswith("_pb2"))
    services = [service for file in files for service in file.services_by_name.values()]
    methods = [method for service in services for method in service.methods]
    messages = [kind for method in methods for kind in (method.input_type, method.output_type)]
    for message in messages:  # It grows as the loop finds messages within messages.
        inner = (field.message_type for field in message.fields if _is_message(field))
        messages.extend(kind for kind in inner if kind not in messages)

    yield "declare namespace Api {"
    yield "type Request<T> = T extends object ? { [K in keyof T]?: Request<T[K]> } : T;"
    yield from map(_interface, dict.fromkeys(messages))
    yield "interface Calls {"
    for method in methods:
        request, reply = method.input_type.name, method.output_type.name
        yield f"{method.name}: {{ request: Request<{request}>; reply: {reply} }};"
    yield "}}"


def _interface(message: Descriptor) -> str:
    fields = " ".join(f"{field.name}: {_field_type(field)};" for field in message.fields)
    return f"interface {message.name} {{ {fields} }}"


def _field_type(field: FieldDescriptor) -> str:
    if is_map(field):
        return "Record<string, string>"
    if is_repeated(field):
        return f"({_value_type(field)})[]"
    return _value_type(field) + (" | null" if field.has_presence or field.enum_type else "")


def _value_type(field: FieldDescriptor) -> str:
    if field.enum_type:
        return " | ".join(f'"{word}"' for word in enum_values(field.enum_type))
    if _is_message(field):
        return field.message_type.name
    return "string" if field.message_type else _SCALARS.get(field.type, "number")


def _is_message(field: FieldDescriptor) -> bool:
    kind = field.message_type
    return bool(kind and kind.full_name != TIMESTAMP and not is_map(field))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("\n".join(declarations()) + "\n")
