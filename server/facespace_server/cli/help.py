"""Plain words for the values of options in --help, where Typer would show Python's types."""

import re
from typing import Any

_WORDS = {"bool": "", "str": "TEXT", "int": "INTEGER", "float": "NUMBER"}
_WORDS |= {"path": "PATH", "file": "FILE"}


def hide_python_types(command: Any) -> None:
    """Relabel the parameters of a built Typer command, and of every command under it."""
    context = command.context_class(command, help_option_names=["--help", "-h"])
    for parameter in command.get_params(context):
        # Typer gives such as <list[Path]>, <int range> or <first|random>.
        kind = re.sub(r"list\[| range|[<>\]]", "", parameter.display_type(context)).lower()
        word = _WORDS.get(kind, kind)
        parameter.display_type = lambda ctx, word=word: word
    for subcommand in getattr(command, "commands", {}).values():
        hide_python_types(subcommand)
