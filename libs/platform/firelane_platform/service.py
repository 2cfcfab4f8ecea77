"""What a process gives a service, and what it expects back."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, MutableMapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from firelane_platform.bus import Bus, Follower
from firelane_platform.settings import Settings

if TYPE_CHECKING:
    from firelane_platform.blobs import Blobs
    from firelane_platform.coordination import Coordination
    from firelane_platform.vault import Vault

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Asgi = Callable[[Scope, Receive, Send], Awaitable[None]]

ARRIVED = "firelane.arrived"
"""A key in a request's scope once its whole body is in memory, so that `receive` will not wait."""


@dataclass(frozen=True)
class Parts:
    """Embedded or deployed: a service cannot tell which. The database is passed to those that need it."""

    settings: Settings
    bus: Bus
    definitions: Follower
    coordination: "Coordination"
    blobs: "Blobs"
    vault: "Vault"


class Service(Protocol):
    @property
    def routes(self) -> Mapping[str, Asgi]:
        """What it serves over HTTP, by path prefix."""

    async def run(self, stopping: asyncio.Event) -> None:
        """Work through any outage until `stopping` is set; then finish what is in hand and return."""

    async def check(self) -> None:
        """Raise Unavailable, with the cause, unless the service can do its job now."""


async def until(stopping: asyncio.Event, *loops: Coroutine[Any, Any, None]) -> None:
    """Run `loops` and cancel them once `stopping` is set. If one raises, the rest end and so does this."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(loop) for loop in loops]
        await stopping.wait()
        for task in tasks:
            task.cancel()
