"""What a browser gets at the links in alerts. They tell how to read the thing, and nothing about it."""

import re

from starlette.responses import PlainTextResponse

from firelane_platform.service import Receive, Scope, Send

PREFIXES = ("/runs/", "/automations/")

_COMMANDS = {"runs": "firelane runs", "automations": "firelane why"}
_LINK = re.compile(r"/(runs|automations)/([A-Za-z0-9][\w.-]{0,99})", re.ASCII)


async def signposts(scope: Scope, receive: Receive, send: Send) -> None:
    if link := _LINK.fullmatch(scope["path"]):
        command = f"{_COMMANDS[link[1]]} {link[2]}"
        text = f"Read this with\n\n    {command}\n\nor, with an API token, at /api/v1{link[0]}\n"
        await PlainTextResponse(text)(scope, receive, send)
    else:
        await PlainTextResponse("Not found\n", 404)(scope, receive, send)
