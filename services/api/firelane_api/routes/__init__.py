"""The HTTP routes. They only translate: every rule is in `operations`."""

from firelane_api.routes import (
    alerts,
    automations,
    definitions,
    documents,
    endpoints,
    events,
    on_call,
    organization,
    replays,
    runs,
)

ROUTERS = [
    definitions.router,
    automations.router,
    endpoints.router,
    runs.router,
    events.router,
    alerts.router,
    organization.router,
    on_call.router,
    replays.router,
]
ROUTERS.append(documents.router_describing(ROUTERS))
