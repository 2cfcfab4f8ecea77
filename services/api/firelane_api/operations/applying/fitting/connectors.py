"""What can be wrong with connections and connector steps."""

from collections.abc import Iterator

from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts import apps
from firelane_contracts.apps import arguments
from firelane_contracts.checks import under
from firelane_contracts.definitions.connections import App, Connection, Connector
from firelane_contracts.definitions.steps import Step
from firelane_contracts.problems import Problem


def problems(site: Site) -> Iterator[Problem]:
    if isinstance(site.definition, App) and site.name in apps.shipped_names():
        yield Problem((), "an app of this name comes with Firelane; give yours another")
    if isinstance(site.definition, Connection):
        yield from _connection_problems(site, site.definition)
    for place, step in site.steps():
        if step.connector:
            yield from under(place, _step_problems(site, step, step.connector))


def _connection_problems(site: Site, connection: Connection) -> Iterator[Problem]:
    app, stored = apps.app_of(connection.app, site.find), site.snapshot.stored.get(("app", connection.app))
    assert app is not None
    homes = {site.project, *filter(None, map(site.snapshot.home_of_secret, connection.secrets()))}
    together = homes == {stored.project if stored else site.project}
    try:
        connection.settled(app, trusted=together or connection.app in apps.shipped_names())
    except ValueError as error:
        yield Problem((), str(error))


def _step_problems(site: Site, step: Step, connector: Connector) -> Iterator[Problem]:
    connection = site.find("connection", connector.connection)
    # A connection whose app is missing has that said of itself.
    if not isinstance(connection, Connection) or (app := apps.app_of(connection.app, site.find)) is None:
        return
    if (action := app.actions.get(connector.action)) is None:
        yield Problem(("connector", "action"), arguments.unknown("action", connector.action, app.actions))
        return
    yield from under(("connector", "with"), arguments.problems(action, connector.arguments))
    if step.retry.on == "any_failure" and not action.repeatable:
        message = "this action is sent at most once, since a try that failed may have had its effect"
        yield Problem(("retry", "on"), message)
