"""docs/reference.md, from the models, the commands and the routes."""

from pathlib import Path

from firelane_contracts.definitions import Definitions
from firelane_contracts.rules import Rules
from tools.reference import calls, commands, keys

FILE = Path(__file__).parents[2] / "docs/reference.md"

_TOP = """\
# Reference

`scripts/reference` writes this page from the code, so change it there.

[Definitions file](#definitions-file) · [Organization rules](#organization-rules) · [Commands](#commands) ·
[API calls](#api-calls) · [Environment variables](deployment.md#settings)"""

_DEFINITIONS = """\
## Definitions file

[Definitions](definitions.md) says how a file is applied. A duration is written like `30s`, `15m`, `2h` or
`7d`, and a size like `512KB` or `25MB`. Where a key takes a list or one value, the value is a list of one."""

_RULES = """\
## Organization rules

An admin changes them in the console, with `firelane settings set` or with `PATCH /settings`."""

_COMMANDS = """\
## Commands

[The command](cli.md) has what they share: finding the server, output, times and exit statuses."""

_CALLS = """\
## API calls

All are under `/api/v1`. [The API](api.md) has the conventions, and `/api/v1/openapi.json` every type and
answer. A name in bold is required. A paged list also takes `limit` and `cursor`."""


def page() -> str:
    blocks = [
        _TOP,
        _DEFINITIONS,
        *keys.blocks(Definitions),
        _RULES,
        *keys.blocks(Rules),
        _COMMANDS,
        *commands.blocks(),
        _CALLS,
        *calls.blocks(),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
