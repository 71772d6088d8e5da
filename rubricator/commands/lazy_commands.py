"""Deferred loading of click commands, so that the root command imports no app."""

from collections import UserDict
from pkgutil import resolve_name
from typing import Any

import click


class LazyCommands(UserDict[str, Any]):
    """The `commands` mapping of a click group. A "module:attribute" value is imported when it is looked up."""

    def __getitem__(self, name: str) -> click.Command:
        command = self.data[name]
        return resolve_name(command) if isinstance(command, str) else command
