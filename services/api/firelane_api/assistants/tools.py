"""A tool for each operation of the API, derived from its OpenAPI document."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from fastapi.routing import APIRoute

from firelane_api.assistants.calling import Call
from firelane_api.routes import ROUTERS
from firelane_api.web.openapi import describe
from firelane_api.web.routing import GuardedRoute

IN_A_BROWSER = frozenset(
    {"change_password", "sign_out", "clear_secret", "open_email", "begin_authorizing", "finish_authorizing"}
)

_SCHEMA = "get_schema"
# POSTs that only work something out, and those that only add. Any other change is taken to be destructive.
_COMPUTING = ("/preview", "/mapping", "/rehearse", "/drafts", "/investigate")
_ADDING = ("create_", "upload_", "save_", "read_", "acknowledge_")
_PAGE_ITEMS = 20
_LONGEST_SCHEMA = 8000
_SHARED = "#/components/schemas/"
_REFERENCE = re.compile(rf'"{_SHARED}([^"]+)"')


class BadArguments(Exception):
    pass


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    description: str
    schema: dict[str, Any]
    """Of its arguments: the parameters of its path and query, and `body`."""
    takes_text: bool
    """Its body is a file or a payload, sent as it is given."""

    @property
    def read_only(self) -> bool:
        return self.method == "GET" or self.path.endswith(_COMPUTING)

    @property
    def destructive(self) -> bool:
        return not (self.read_only or self.name.startswith(_ADDING))

    def call(self, arguments: Mapping[str, Any]) -> Call:
        """Raises BadArguments for what the API would not notice. It checks the values itself."""
        known = self.schema["properties"]
        given = {name: value for name, value in arguments.items() if value is not None}
        if unknown := given.keys() - known:
            raise BadArguments(f"{min(unknown)[:100]!r} is not among: {', '.join(known) or 'no arguments'}.")
        if missing := [name for name in self.schema["required"] if name not in given]:
            raise BadArguments(f"{missing[0]} is required.")
        path = re.sub(r"\{(\w+)\}", lambda name: _segment(given.pop(name[1])), self.path)
        body = given.pop("body", None)
        query = ({"limit": _PAGE_ITEMS} if "limit" in known else {}) | given
        call = Call(self.method, path, urlencode(query, doseq=True, errors="replace"))
        if self.takes_text and isinstance(body, str):
            return call._replace(body=body.encode(errors="replace"), content_type="")
        return call if body is None else call._replace(body=json.dumps(body).encode())


def _segment(value: Any) -> str:
    text = str(value)
    # A slash would choose another operation than the one that the assistant's user allowed.
    if not text or "/" in text:
        raise BadArguments(f"{text[:100]!r} is not a name or an id.")
    return text


def operations() -> Iterator[Operation]:
    document = describe(ROUTERS)
    for route in (route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)):
        if route.name not in IN_A_BROWSER and (isinstance(route, GuardedRoute) or route.name == _SCHEMA):
            yield from (_operation(route, method, document) for method in route.methods or ())


def _operation(route: APIRoute, method: str, document: dict[str, Any]) -> Operation:
    described = document["paths"][route.path_format][method.lower()]
    shared, parameters = document["components"]["schemas"], described.get("parameters", [])
    properties = {one["name"]: one["schema"] for one in parameters}
    required = [one["name"] for one in parameters if one.get("required")]
    if "limit" in properties:
        properties["limit"] = properties["limit"] | {"default": _PAGE_ITEMS}
    body = described.get("requestBody", {}).get("content", {}).get("application/json")
    takes_text = bool(not body and method != "GET" and route.dependant.request_param_name)
    if body:
        properties["body"] = _body(body["schema"], shared)
    elif takes_text:
        properties["body"] = {"type": "string", "description": "The body, as text."}
        required.append("body")
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    words = f"{described['summary']} ({method} {route.path_format}). {described.get('description', '')}"
    return Operation(route.name, method, route.path_format, words.strip(), _whole(schema, shared), takes_text)


def _body(schema: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """An assistant reads every tool's schema in every conversation, so a long one is left to be asked for."""
    if len(json.dumps(_whole(schema, shared))) > _LONGEST_SCHEMA:
        return {"type": "object", "description": f"Definitions in it are as the tool {_SCHEMA} describes."}
    found: dict[str, Any] = shared.get(schema.get("$ref", "").removeprefix(_SHARED), schema)
    return found


def _whole(schema: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """With all that it refers to."""
    used: dict[str, Any] = {}
    while wanted := set(_REFERENCE.findall(json.dumps([schema, used]))) - used.keys():
        used |= {name: shared[name] for name in sorted(wanted)}
    text = json.dumps(schema | ({"$defs": used} if used else {}))
    whole: dict[str, Any] = json.loads(text.replace(_SHARED, "#/$defs/"))
    return whole
