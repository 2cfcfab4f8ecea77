"""Each command with its options, as its help gives them."""

from collections.abc import Iterator

import click

from firelane_cli.main import main
from tools.reference.markdown import prose


def blocks() -> Iterator[str]:
    for context in _under(click.Context(main, info_name="firelane")):
        yield f"### {context.command_path}"
        yield from _described(context)


def _under(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if isinstance(group, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield click.Context(command, parent=context, info_name=name)


def _described(context: click.Context) -> Iterator[str]:
    command = context.command
    arguments = [piece for parameter in command.params for piece in parameter.get_usage_pieces(context)]
    first, *further = map(_paragraph, (command.help or "").split("\n\n"))
    yield f"`{' '.join([context.command_path, *arguments])}`: {first}"
    yield from further
    options = filter(
        None, (one.get_help_record(context) for one in command.params if isinstance(one, click.Option))
    )
    yield "\n".join(f"- `{names}`: {prose(text)}".removesuffix(": ") for names, text in options)
    for inner in _under(context):
        yield from _described(inner)


def _paragraph(text: str) -> str:
    """Click keeps the lines of a paragraph that starts with a backspace."""
    mark, *lines = map(str.strip, text.strip("\n").splitlines() or [""])
    return "\n".join(["```text", *lines, "```"]) if mark == "\b" else prose(text)
