"""Task handlers by registered name. Step rows and backups store task names and argument keys, so neither may change.

A name is `<package>.<verb_noun>`, and its handler is defined in `<package>.tasks`, which is imported on first use.
"""

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

type Handler = Callable[..., None]


@dataclass(frozen=True)
class RegisteredTask:
    handler: Handler
    parameter_names: Mapping[str, str]  # by key of `Step.arguments`

    def __call__(self, lease: Any, arguments: Mapping[str, Any]) -> None:
        self.handler(lease, **{self.parameter_names[key]: value for key, value in arguments.items()})


REGISTERED_TASKS: dict[str, RegisteredTask] = {}


def register_task[H: Handler](
    name: str, argument_keys: Sequence[str] = (), parameter_names: Mapping[str, str] = {}
) -> Callable[[H], H]:
    """Register a step handler as `name`. It is called with the step's lease, then one keyword for each stored key.

    `argument_keys` lists the keys of `Step.arguments`. `parameter_names` maps those whose parameter has another name.
    """

    def register_handler(handler: H) -> H:
        if name in REGISTERED_TASKS:
            raise ValueError(f"task name {name!r} is already registered")
        REGISTERED_TASKS[name] = RegisteredTask(handler, {key: parameter_names.get(key, key) for key in argument_keys})
        return handler

    return register_handler


def load_task(name: str) -> RegisteredTask:
    """Return the task registered as `name`, importing its package's task modules until one registers it."""
    module_names = iter_task_modules(name.rpartition(".")[0])
    while name not in REGISTERED_TASKS:
        if (module_name := next(module_names, None)) is None:
            raise LookupError(f"no task is registered as {name!r}")
        import_module(module_name)
    return REGISTERED_TASKS[name]


def iter_task_modules(package: str) -> Iterator[str]:
    """Yield the name of `<package>.tasks`, if it exists, and those of its submodules."""
    if spec := find_spec(f"{package}.tasks"):
        yield spec.name
        for module in pkgutil.iter_modules(spec.submodule_search_locations or []):
            yield f"{spec.name}.{module.name}"
