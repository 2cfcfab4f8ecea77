"""The apps that come with Firelane, each a data file here, and the pure rules of any app's actions."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from firelane_contracts.model import Kind, Model

if TYPE_CHECKING:
    from firelane_contracts.definitions.apps import App

_FOLDER = Path(__file__).parent


@cache
def shipped_names() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in _FOLDER.glob("*.yaml")))


def app_of(name: str, find: Callable[[Kind, str], Model | None]) -> "App | None":
    """One of ours, or else what `find` knows of a team's own."""
    return shipped(name) if name in shipped_names() else cast("App | None", find("app", name))


@cache
def shipped(name: str) -> "App":
    # Here, since the definitions import this package for its names.
    from firelane_contracts import sources
    from firelane_contracts.definitions.apps import App

    file = _FOLDER / f"{name}.yaml"
    return App.model_validate(sources.read(file.read_bytes(), file.name).data)
