"""Options and kinds of value that several commands share."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import click

from firelane_cli.output import Failure
from firelane_contracts import jsontext

_Command = TypeVar("_Command", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")
wait_option = click.option(
    "--wait", is_flag=True, help="Show the run once it ends, and fail unless it succeeded."
)
automation_option = click.option("--automation", "-a", metavar="NAME", help="Only this automation's.")
limit_option = click.option(
    "--limit", "-n", type=click.IntRange(1), default=20, show_default=True, help="The most to show."
)
grace_option = click.option(
    "--grace", metavar="DURATION", help="How long the old one still verifies, such as 1h."
)
FILE = click.File("rb")
FOLDER = click.Path(file_okay=False, path_type=Path)


def data_option(help: str) -> Callable[[_Command], _Command]:
    return click.option("--data", type=FOLDER, default=".firelane", show_default=True, help=help)


class _Moment(click.ParamType[str]):
    """Gives RFC 3339."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from firelane_contracts import moments

        text = str(value).strip()
        instant = time.time() if text.lower() == "now" else moments.instant(text)
        if instant is None:
            from firelane_contracts.quantities import seconds

            with suppress(ValueError):
                instant = time.time() - seconds(text.removesuffix("ago").strip())
        if instant is None:
            self.fail(f"{text!r} is not a time: write 2027-03-01T09:00:00Z, 2027-03-01, or 2h for 2h ago")
        return moments.rfc3339(instant)


TIME = _Moment()


def local_zone(name: str | None) -> str:
    """What --timezone names, or else this machine's zone."""
    from tzlocal import get_localzone_name

    from firelane_contracts import schedules

    try:
        return schedules.zone(name or get_localzone_name() or "UTC").key
    except (ValueError, LookupError) as error:
        raise click.BadParameter(str(error), param_hint="--timezone") from None


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise Failure("Nothing was done. There is no terminal to ask on, so pass --yes to go ahead.")
    click.confirm(question, abort=True, err=True)


def json_in(file: IO[bytes]) -> Any:
    try:
        return jsontext.loads(file.read())
    except jsontext.BadJson as error:
        raise Failure(f"{file.name}: {error}") from None


def assignments(pairs: Iterable[str]) -> dict[str, Any]:
    """Reads KEY=VALUE. A value that is JSON, such as 5, true or ["a"], keeps its type; any other is text."""
    found: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.UsageError(f"{pair!r} must be written KEY=VALUE.")
        try:
            found[key] = jsontext.loads(text)
        except jsontext.BadJson:
            found[key] = text
    return found


class _ListingGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def listing_group(name: str, summary: str, lister: click.Command) -> click.Group:
    """A group that runs `lister`, its `list`, when no subcommand is named."""
    return _ListingGroup(name, {"list": lister}, help=f"{summary}\n\nWithout a command, it lists.")
