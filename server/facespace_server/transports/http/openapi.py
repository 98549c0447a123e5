"""The OpenAPI document of the routes, with the protos' comments as its descriptions."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata, resources
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from facespace.v1.model_pb2 import Failure
from facespace_server.api.replies import enum_values, is_map, is_repeated
from facespace_server.transports.http.connection import JSON, MULTIPART
from facespace_server.transports.http.messages import IMAGE, INTEGER_RANGES, TIMESTAMP
from facespace_server.transports.http.routes import BYTES, STATUSES, Route

Json = dict[str, Any]

_FILE = {"type": "string", "format": "binary"}
_SCALARS: dict[int, Json] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    FieldDescriptor.TYPE_FLOAT: {"type": "number"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number"},
    **{
        kind: {"type": "integer", "minimum": allowed[0], "maximum": allowed[-1]}
        for kind, allowed in INTEGER_RANGES.items()
    },
}


def document(routes: Sequence[Route]) -> Json:
    schemas, paths = _Schemas(), dict[str, Json]()
    for route in routes:
        paths.setdefault(route.path, {})[route.verb.lower()] = _operation(route, schemas)
    failure = {"description": "The call failed.", "content": {JSON: schemas.of(Failure.DESCRIPTOR)}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "facespace", "version": metadata.version("facespace")},
        "paths": paths,
        "security": [{"key": []}],
        "components": {
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            "responses": {"Failure": failure},
            "schemas": schemas.named,
        },
    }


def _operation(route: Route, schemas: _Schemas) -> Json:
    method, request = route.method, route.method.descriptor.input_type
    is_global_twin = method.has_gallery and "gallery" not in route.fields
    replies = {BYTES: {"schema": _FILE}}
    if not route.method.is_download:
        replies = {JSON: schemas.of(method.descriptor.output_type)}
    if route.reply_file:
        replies[route.reply_file.content_type] = {"schema": _FILE}
    failures = {
        str(status): {"$ref": "#/components/responses/Failure"} for status in STATUSES.values()
    }
    scopes = " and ".join(method.scopes) or "any"
    operation = {
        "operationId": f"{method.name}OfAll" if is_global_twin else method.name,
        "tags": [method.descriptor.containing_service.name],
        "description": f"{_comment(method.descriptor)}\n\nScope: {scopes}.",
        "parameters": list(_parameters(route, schemas)),
        "responses": {"200": {"description": "The reply.", "content": replies}, **failures},
    }
    bodies: Json = {BYTES: {"schema": _FILE}} if route.method.is_upload or route.image_field else {}
    if route.verb in ("POST", "PATCH") and not route.method.is_upload:
        bodies[JSON] = schemas.of(request)
        if files := {f.name: _FILE for f in request.fields if f.message_type is IMAGE}:
            bodies[MULTIPART] = {"schema": {"type": "object", "properties": files}}
    return operation | ({"requestBody": {"content": bodies}} if bodies else {})


def _parameters(route: Route, schemas: _Schemas) -> Iterator[Json]:
    """The request's plain fields."""
    for field in route.method.descriptor.input_type.fields:
        in_path = field.name in route.fields
        is_time = field.message_type and field.message_type.full_name == TIMESTAMP
        if in_path or is_time or not (field.message_type or field.type == field.TYPE_BYTES):
            yield {
                "name": field.name,
                "in": "path" if in_path else "query",
                "required": in_path,
                "description": _comment(field),
                "schema": schemas.of_field(field),
            }


class _Schemas:
    """Collects the schema of each message that is referred to."""

    def __init__(self) -> None:
        self.named: dict[str, Json] = {}

    def of(self, kind: Any) -> Json:
        """As the content of a body."""
        return {"schema": self._reference(kind)}

    def of_field(self, field: FieldDescriptor) -> Json:
        if is_map(field):
            return {"type": "object", "additionalProperties": {"type": "string"}}
        value = self._of_value(field)
        return {"type": "array", "items": value} if is_repeated(field) else value

    def _reference(self, kind: Descriptor) -> Json:
        if kind.name not in self.named:
            self.named[kind.name] = {
                "type": "object",
                "description": _comment(kind),
                "properties": {field.name: self._property(field) for field in kind.fields},
                "additionalProperties": False,
            }
        return {"$ref": f"#/components/schemas/{kind.name}"}

    def _property(self, field: FieldDescriptor) -> Json:
        schema = self.of_field(field)
        if field.has_presence or (field.enum_type and not is_repeated(field)):
            schema = {"anyOf": [schema, {"type": "null"}]}
        return schema | {"description": _comment(field)}

    def _of_value(self, field: FieldDescriptor) -> Json:
        if field.enum_type:
            return {"type": "string", "enum": list(enum_values(field.enum_type))}
        if not (kind := field.message_type):
            return _SCALARS[field.type]
        if kind.full_name == TIMESTAMP:
            return {"type": "string", "format": "date-time"}
        if kind is IMAGE:
            as_text = {"type": "string", "description": "An image file, as base64 or a data URL."}
            return {"anyOf": [as_text, self._reference(kind)]}
        return self._reference(kind)


def _comment(described: Any) -> str:
    return _comments().get(described.full_name, "")


@cache
def _comments() -> dict[str, str]:
    """By full name. The stubs hold no comments, so `make stubs` saves them beside the stubs."""
    data = (resources.files("facespace.v1") / "descriptors.binpb").read_bytes()
    comments = {}
    for file in FileDescriptorSet.FromString(data).file:
        for location in file.source_code_info.location:
            # A path is pairs of a field's number and an index, which lead down from the file.
            if location.leading_comments and len(location.path) % 2 == 0:
                part: Any = file
                names = [file.package]
                for number, index in zip(location.path[::2], location.path[1::2], strict=True):
                    part = getattr(part, part.DESCRIPTOR.fields_by_number[number].name)[index]
                    names.append(part.name)
                comments[".".join(names)] = " ".join(location.leading_comments.split())
    return comments
