"""Each call of the API, from its OpenAPI document."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from firelane_api.routes import ROUTERS
from firelane_api.web.openapi import describe
from firelane_api.web.routing import PREFIX
from tools.reference.markdown import prose, table

Json = dict[str, Any]

_PAGING = {"limit", "cursor"}
_TOO_BIG_FOR_A_ROW = {
    "Definitions": "[A definitions file](#definitions-file)",
    "Rules": "[Rules](#organization-rules)",
}


def blocks() -> Iterator[str]:
    document = describe(ROUTERS)
    rows = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            call = f"`{method.upper()} {_spelled_out(path, operation)}`"
            body = _body(operation, document["components"]["schemas"])
            rows[operation["tags"][0]].append((call, _does(operation), _query(operation), body))
    for tag in sorted(rows):
        yield f"### API: {tag}"
        yield table(("Call", "Does", "Query", "Body"), rows[tag])


def _parameters(operation: Json, place: str) -> list[Json]:
    return [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == place]


def _spelled_out(path: str, operation: Json) -> str:
    for parameter in _parameters(operation, "path"):
        name, choices = parameter["name"], parameter["schema"].get("enum")
        path = path.replace(f"{{{name}}}", f"{{{','.join(choices)}}}" if choices else name.upper())
    return path.removeprefix(PREFIX)


def _does(operation: Json) -> str:
    return f"{operation['summary'].capitalize()}. {prose(operation.get('description'))}".strip()


def _query(operation: Json) -> str:
    required = {parameter["name"]: parameter["required"] for parameter in _parameters(operation, "query")}
    paged = required.keys() >= _PAGING
    names = [_name(name, needed) for name, needed in required.items() if not (paged and name in _PAGING)]
    return ", ".join(names + ["paged"] * paged)


def _body(operation: Json, schemas: Json) -> str:
    content = operation.get("requestBody", {}).get("content", {})
    return ", ".join(
        _fields(form["schema"], schemas) if kind == "application/json" else f"`{kind}`"
        for kind, form in content.items()
    )


def _fields(schema: Json, schemas: Json) -> str:
    if "$ref" in schema:
        model = schema["$ref"].rpartition("/")[2]
        return _TOO_BIG_FOR_A_ROW.get(model) or _fields(schemas[model], schemas)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return "; or ".join(_fields(one, schemas) for one in options)
    if schema.get("type") == "array":
        return "a list of those"
    return ", ".join(_name(name, name in schema.get("required", ())) for name in schema["properties"])


def _name(name: str, required: bool) -> str:
    return f"**`{name}`**" if required else f"`{name}`"
