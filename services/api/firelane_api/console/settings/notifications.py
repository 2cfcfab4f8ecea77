"""Where alerts go."""

from typing import Any, get_args

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, listed_in
from firelane_api.console.settings.secrets import names_of_secrets
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused
from firelane_api.operations import settings
from firelane_contracts.alerts import PERSONAL, RECOVERIES, AlertKind, Channel

router = pages()

_CARRIED = {
    channel: [
        kind
        for kind in get_args(AlertKind)
        if kind != "channel_failing" and kind not in (RECOVERIES if channel == "email" else PERSONAL)
    ]
    for channel in get_args(Channel)
}


@router.get("/settings/notifications")
async def form(visit: TheVisit) -> Response:
    return await _form(visit)


@router.post("/settings/notifications")
async def save(visit: TheVisit) -> Response:
    slack, url, secret = (
        visit.text(f"alerts.{name}").strip() for name in ("slack.secret", "webhook.url", "webhook.secret")
    )
    alerts = {
        "email": listed_in(visit.text("alerts.email")),
        "slack": {"secret": slack} if slack else None,
        "webhook": {"url": url, "secret": secret or None} if url else None,
        "mute": _muted(visit),
    }
    try:
        await settings.patch(visit.context, visit.caller, {"alerts": alerts})
    except CORRECTABLE as refused:
        return await _form(visit, refused)
    return visit.redirect("/settings/notifications", "The routing is saved.")


def _muted(visit: Visit) -> dict[str, list[Any]]:
    return {
        channel: [kind for kind in kinds if kind not in visit.form.getlist(f"send.{channel}")]
        for channel, kinds in _CARRIED.items()
    }


async def _form(visit: Visit, refused: Refused | None = None) -> Response:
    visit.caller.must_be_admin("see where alerts go")
    alerts = (await settings.read(visit.context, visit.caller)).alerts
    return await visit.show(
        "settings/notifications.html",
        refused=refused,
        alerts=alerts,
        kinds=[kind for kind in get_args(AlertKind) if any(kind in some for some in _CARRIED.values())],
        carried=_CARRIED,
        muted=_muted(visit) if refused else alerts.mute.model_dump(),
        secrets=await names_of_secrets(visit),
        has_mail=bool(visit.context.parts.settings.smtp_url),
    )
