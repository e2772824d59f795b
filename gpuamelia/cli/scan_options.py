"""Turns the entries of gpuamelia.options into a command's parameters."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from gpuamelia.methods.registry import METHODS
from gpuamelia.settings import OPTIONS, Option, flag

DEFAULT_OUT = Path("gpuamelia-results")


def with_options(names: Iterable[str] = OPTIONS, **defaults: Any) -> Callable[[Callable[..., None]], Any]:
    """Return a decorator that gives a command these options, which it takes as **options.

    Values reach the command as text, and Settings converts and checks them, as it does for the Python interface.
    """
    return with_parameters([_parameter(OPTIONS[name], defaults.get(name, OPTIONS[name].default)) for name in names])


def with_parameters(
    added: list[inspect.Parameter], position: int | None = None
) -> Callable[[Callable[..., None]], Any]:
    """Return a decorator that shows Typer these in place of a command's **keywords, at `position` or else last."""

    def decorate(command: Callable[..., None]) -> Any:
        written = inspect.signature(command).parameters.values()
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in written if each.kind is not each.VAR_KEYWORD]
        index = len(parameters) if position is None else position
        parameters[index:index] = added
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _as_typed(value: object) -> str:
    """Return a default as a user would type it."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def _parameter(option: Option, default: Any) -> inspect.Parameter:
    """Return the parameter from which Typer makes this option."""
    declared = option.types[0]
    spelling = flag(option.name)
    parsed_as: Any
    if declared is bool:
        parsed_as = bool
        if default:
            spelling += "/" + flag(f"no_{option.name}")
    elif get_origin(declared) is tuple:
        parsed_as = list[str] | None
        default = [",".join(map(_as_typed, default))] if default else None
    else:
        parsed_as = str | None
        default = None if default is None else _as_typed(default)
    details = typer.Option(
        spelling,
        metavar=option.declaration.metavar,
        help=option.declaration.help.replace("{tests}", ", ".join(METHODS)),
        rich_help_panel=option.heading,
        show_default=declared is not bool and default is not None,
    )
    annotation = Annotated[parsed_as, details]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
