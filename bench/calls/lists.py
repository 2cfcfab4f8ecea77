"""The pages and calls that read the large history, for an admin and for two members."""

_PATHS = (
    "/automations",
    "/automations?search=499",
    "/automations?cadence=daily&tag=tag-3&owner=admin",
    "/automations?senders=allowlist",
    "/automations?status=paused",
    "/automations/auto-0000",
    "/automations/auto-0001",
    "/automations/auto-0000/why",
    "/automations/auto-0000/changes",
    "/runs",
    "/runs?status=succeeded",
    "/runs?status=failed",
    "/runs?status=timed_out",
    "/runs?automation=auto-0000",
    "/runs?automation=auto-0001&status=succeeded",
    "/runs?workflow=shared",
    "/runs?workflow=shared&status=failed",
    "/runs/f1000000000000001000000000000000",
    "/workflows",
    "/workflows/shared",
    "/agents",
    "/connections",
    "/templates",
    "/tables",
    "/tables/orders",
    "/failures",
    "/failures?status=abandoned",
    "/failures?automation=auto-0300",
    "/settings",
)
_CONSOLE_ONLY = (
    "/",
    "/inbox",
    "/account",
    "/ask",
    "/automations/new",
    "/automations/auto-0002/edit",
    "/automations/auto-0000/configuration",
    "/tables/orders?search=1999",
    "/tables/orders?sort=-total",
    *(f"/settings/{page}" for page in ("audit", "audit?actor=nobody", "secrets", "trash", "projects")),
    *(f"/settings/{page}" for page in ("people", "groups", "health", "replays", "dead-letters")),
    "/settings/notifications",
)
_ONLY_FOR_ADMINS = (
    *("auto-000", "/runs/f", "/status", "/topics"),
    *("/people", "/groups", "/health", "/replays", "/dead-letters", "/settings/notifications"),
)
_API_ONLY = (
    *(f"/{kind}?limit=1000" for kind in ("notifications", "failures", "approvals", "audit", "secrets")),
    *(f"/{kind}" for kind in ("projects", "people", "groups", "status", "topics", "replays", "dead-letters")),
    "/settings/open-triggers",
    "/automations/auto-0000/outcomes",
    "/automations/auto-0000/outcomes?by=hour",
    "/export?project=team-7",
    "/notifications?automation=auto-0300",
    "/tables/orders/records?limit=1000",
    "/automations?limit=1000",
    "/runs?limit=1000",
    "/runs?status=failed&status=refused&status=succeeded",
)


def read(watch, readers):
    """What a reader cannot reach is left out."""
    for who, client in readers._asdict().items():
        for path in (*_PATHS, *_CONSOLE_ONLY, *(f"/api/v1{path}" for path in (*_PATHS, *_API_ONLY))):
            if who == "admin" or not any(part in path for part in _ONLY_FOR_ADMINS):
                watch.request(client, "GET", path, label=path, who=who)
