"""Finding out what is wrong: why, the topics, dead letters and the deployment's status."""

from typing import Literal

from firelane_api.operations import dead_letters, resealing, topic_events, vitals, why
from firelane_api.operations.dead_letters import FullLetter, Letter, LetterStatus, Settled
from firelane_api.operations.forms import Moment
from firelane_api.operations.paging import Page
from firelane_api.operations.resealing import Resealed
from firelane_api.operations.topic_events import Topic, TopicEvents
from firelane_api.operations.vitals import Status
from firelane_api.operations.why import Why
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow
from firelane_api.web.routing import router_for

router = router_for("on call")


@router.get("/automations/{name}/why")
async def explain(context: TheContext, caller: TheCaller, name: str, at: Moment | None = None) -> Why:
    """Why it did or did not run, lately or around `at`. It answers while Kafka or Redis is down."""
    return await why.explain(context, caller, name, at)


@router.get("/status")
async def get_status(context: TheContext, caller: TheCaller) -> Status:
    """A service is null when it cannot be known whether it is up."""
    return await vitals.status(context, caller)


@router.get("/topics")
async def list_topics(context: TheContext, caller: TheCaller) -> Page[Topic]:
    return await topic_events.listed(context, caller)


@router.get("/topics/{name}/events")
async def list_topic_events(
    context: TheContext,
    caller: TheCaller,
    window: TheWindow,
    name: str,
    since: Moment | None = None,
    until: Moment | None = None,
    automation: str | None = None,
) -> TopicEvents:
    """Oldest first; by default the last 15 minutes, or all of a compacted topic. Nothing sealed is shown.

    To follow the topic, ask again with `resume_cursor` as the cursor.
    """
    return await topic_events.events(
        context, caller, name, window, topic_events.Filters(since, until, automation)
    )


@router.get("/dead-letters")
async def list_dead_letters(
    context: TheContext, caller: TheCaller, window: TheWindow, status: Literal[LetterStatus, "any"] = "open"
) -> Page[Letter]:
    """Newest first."""
    return await dead_letters.listed(context, caller, window, status)


@router.get("/dead-letters/{id}")
async def get_dead_letter(context: TheContext, caller: TheCaller, id: str) -> FullLetter:
    return await dead_letters.shown(context, caller, id)


@router.post("/dead-letters/{id}/redrive")
async def redrive_dead_letter(context: TheContext, caller: TheCaller, id: str) -> Letter:
    """Put it back on its topic. Refused with 409 for a record from a topic that is not Firelane's."""
    return await dead_letters.settle(context, caller, id, "redriven")


@router.post("/dead-letters/{id}/discard")
async def discard_dead_letter(context: TheContext, caller: TheCaller, id: str) -> Letter:
    return await dead_letters.settle(context, caller, id, "discarded")


@router.post("/dead-letters/redrive")
async def redrive_dead_letters(context: TheContext, caller: TheCaller) -> Settled:
    """All that are open, except those from a topic that is not Firelane's."""
    return await dead_letters.settle_all(context, caller, "redriven")


@router.post("/dead-letters/discard")
async def discard_dead_letters(context: TheContext, caller: TheCaller) -> Settled:
    """All that are open."""
    return await dead_letters.settle_all(context, caller, "discarded")


@router.post("/reseal")
async def reseal(context: TheContext, caller: TheCaller) -> Resealed:
    """Encrypt every secret and endpoint anew with FIRELANE_SECRET_KEY, and publish them."""
    return await resealing.on_request(context, caller)
