"""Run as a script, prints the public names of whichever facespace is on the path, one a line.

It runs on the first release too, so it may use only what both have.
"""

import importlib
import inspect
from collections.abc import Iterator

import typer

from facespace.v1 import admin_pb2, recognition_pb2
from facespace_server import embedded
from facespace_server.cli import app


def python_names() -> Iterator[str]:
    yield from _with_parameters("facespace_server.embedded", embedded)
    drawn = importlib.import_module("facespace_server.imaging.drawn")
    for name in "draw_face", "draw_photo":
        yield from _with_parameters(f"{drawn.__name__}.{name}", getattr(drawn, name))
    for module in map(importlib.import_module, ["facespace", "facespace_subspace"]):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            yield from _with_parameters(path, value)
            if inspect.isclass(value):
                for member in _members(value):
                    yield from _with_parameters(f"{path}.{member}", getattr(value, member, None))


def _members(kind) -> set[str]:
    fields = (field for base in kind.__mro__ for field in inspect.get_annotations(base))
    return {name for name in (*dir(kind), *fields) if not name.startswith("_")}


def _with_parameters(path, value) -> Iterator[str]:
    yield path
    function = value.__init__ if inspect.isclass(value) else value
    if inspect.isfunction(function):
        yield from (f"{path}.{name}" for name in inspect.signature(function).parameters)


def command_line(words, command) -> Iterator[str]:
    yield words
    for option in command.params:
        names = *option.opts, *option.secondary_opts
        yield from (f"{words} {name}" for name in names if name.startswith("-"))
        if option.envvar:
            yield f"{words} ${option.envvar}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_line(f"{words} {name}", subcommand)


def wire_contract() -> Iterator[str]:
    services = admin_pb2.DESCRIPTOR, recognition_pb2.DESCRIPTOR
    imported = (each for file in services for each in file.dependencies)
    for file in {*services, *(each for each in imported if each.package == "facespace.v1")}:
        yield from _types(file.message_types_by_name.values(), file.enum_types_by_name.values())
        for service in file.services_by_name.values():
            for call in service.methods:
                request = "stream " * call.client_streaming + call.input_type.name
                reply = "stream " * call.server_streaming + call.output_type.name
                yield f"rpc {call.full_name}({request}) returns ({reply})"


def _types(messages, enums) -> Iterator[str]:
    for enum in enums:
        yield from (f"enum {enum.full_name}.{each.name} = {each.number}" for each in enum.values)
    for message in messages:
        yield from _types(message.nested_types, message.enum_types)
        for field in message.fields:
            kind = getattr(field.message_type or field.enum_type, "name", field.type)
            repeated = "repeated " * field.is_repeated
            yield f"field {field.full_name} = {field.number}, of {repeated}type {kind}"


if __name__ == "__main__":
    commands = command_line("command facespace", typer.main.get_command(app))
    print(*(f"python {name}" for name in python_names()), *commands, *wire_contract(), sep="\n")
