"""Static files, under URLs that change when any of them does."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import Request, Response

_ROOT = Path(__file__).parent
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def folders(kind: str) -> dict[str, Path]:
    """The `templates` or `static` folders of the console's packages, by package."""
    return {folder.parent.name: folder for folder in sorted(_ROOT.glob(f"*/{kind}"))}


@cache
def _files() -> dict[str, bytes]:
    return {
        Path(package, file.relative_to(folder)).as_posix(): file.read_bytes()
        for package, folder in {"": _ROOT / "static", **folders("static")}.items()
        for file in sorted(folder.rglob("*"))
        if file.suffix in _TYPES
    }


@cache
def _digest() -> str:
    """One for all files, so that a script can import its neighbours by relative paths."""
    return hashlib.sha256(repr(_files()).encode()).hexdigest()[:12]


def url(name: str) -> str:
    if name not in _files():
        raise LookupError(f"The console has no static file {name}")
    return f"/static/{_digest()}/{name}"


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _files():
        return Response(status_code=404)
    # During an upgrade, another replica's page may ask for its own version, which this is not.
    current = request.path_params["digest"] == _digest()
    headers = {"Cache-Control": "public, max-age=31536000, immutable"} if current else None
    return Response(_files()[name], headers=headers, media_type=_TYPES[Path(name).suffix])
