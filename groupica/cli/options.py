"""Turning declared options into the command line's."""

from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from groupica.settings import flag_of

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)


class ListingCommand(click.Command):
    """Lets an option that repeats take several values at once: --orders 10 20 30."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeating = {flag for p in self.params if p.multiple for flag in p.opts}
        words: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag in repeating and words[-1] != flag:
                words.append(flag)
            words.append(word)
        return super().parse_args(ctx, words)


def command(function: Callable[..., None]) -> click.Command:
    return click.command(function.__name__, cls=ListingCommand)(function)


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def declared(options: Any, only: Collection[str] | None = None, defaults: bool = True) -> Decorator:
    """An option for each field of a dataclass, or for those named in `only`."""

    def build(item: Any) -> Decorator:
        kind, flag, text = item.metadata["kind"], flag_of(item), item.metadata["help"]
        default = item.default
        if kind is bool:
            return click.option(f"{flag}/--no-{flag[2:]}", item.name, default=default, help=text)
        (each,) = get_args(kind) or [kind]
        if default not in (None, ()) and defaults:
            text += f" [default: {default if each is kind else ' '.join(map(str, default))}]"
        return click.option(flag, item.name, help=text, type=each, multiple=each is not kind)

    return together(*(build(item) for item in fields(options) if only is None or item.name in only))


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Only what the user typed, so that defaults stay where they are declared."""
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in values.items() if source(k) is not ParameterSource.DEFAULT}


result_folder = click.argument("out", type=PATH)
no_report = click.option("--no-report", is_flag=True, help="Do not write report.html.")
