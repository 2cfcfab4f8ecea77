"""Which services have a live process. A beat is a hint that expires, so an exit leaves nothing to clear."""

import asyncio
import time
from collections.abc import Sequence

from firelane_platform.coordination import Coordination

_BEAT_SECONDS = 3
# A hint cannot be renewed, so each period has its own. The one ahead allows for a fast clock.
_PERIODS = (-3, -2, -1, 0, 1)


def _hint(service: str, periods_ahead: int = 0) -> str:
    return f"alive:{service}:{int(time.time() // _BEAT_SECONDS) + periods_ahead}"


async def beat(coordination: Coordination, services: Sequence[str]) -> None:
    while True:
        for service in services:
            coordination.remember(_hint(service), "1", _BEAT_SECONDS * len(_PERIODS))
        await asyncio.sleep(_BEAT_SECONDS)


async def alive(coordination: Coordination, services: Sequence[str]) -> set[str]:
    """Those that have beaten in about the last 12 seconds. Raises Unavailable."""
    asked = [(service, ahead) for service in services for ahead in _PERIODS]
    hints = await asyncio.gather(*(coordination.recall(_hint(*one)) for one in asked))
    # In an outage `recall` finds nothing, which must not pass for a service that is down.
    await coordination.check()
    return {service for (service, _), hint in zip(asked, hints, strict=True) if hint}
