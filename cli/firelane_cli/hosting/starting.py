"""What `up`, `serve` and `migrate` do before the services run."""

import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from shlex import quote
from typing import Any
from urllib.parse import urlsplit

import click
import uvloop

from firelane_cli.commands.servers import SERVICES
from firelane_cli.hosting import configuring, web, wiring
from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.hosting.process import Process
from firelane_cli.hosting.wiring import Assembly, Backends, Listening
from firelane_cli.signed_curl import LOOPBACK
from firelane_contracts import topics
from firelane_platform import tracing
from firelane_platform.bus import Bus
from firelane_platform.database import Database
from firelane_platform.logs import configure_logging
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings

__all__ = ["Listening", "migrate", "serve", "up"]

WhenReady = Callable[[Settings], Awaitable[None]]


def up(data: Path, listening: Listening, when_ready: WhenReady, *, show_link: bool | None) -> None:
    """With `show_link` None, the setup link is printed if nobody but this machine's users could open it."""
    folder = DataFolder(data)

    async def run(settings: Settings) -> None:
        if settings.database_url:
            await _migrate_servers(settings)
            backends = wiring.deployed(settings, with_database=True)
        else:
            backends = await _open_embedded(settings, folder)

        async def greet(settings: Settings) -> None:
            assert backends.database is not None
            await when_ready(settings)
            local = listening.host in LOOPBACK and urlsplit(settings.public_url).hostname in LOOPBACK
            show = local if show_link is None else show_link
            await _offer_setup(backends.database, settings, show, f" --data {quote(str(folder.path))}")

        await _host(settings, backends, SERVICES, listening, greet)

    with folder.locked():
        settings = configuring.for_up(folder, listening.host, listening.port)
        configure_logging(settings.log_level, "up")
        _run(run(settings))


def serve(name: str, listening: Listening) -> None:
    settings = configuring.read()
    with_database = name not in wiring.INGEST
    needed = ["database_url"] * with_database + ["kafka_bootstrap", "redis_url", "secret_key", "blob_url"]
    configuring.require(settings, needed, f"serve {name}")
    configure_logging(settings.log_level, name)

    async def run() -> None:
        await _host(settings, wiring.deployed(settings, with_database), [name], listening)

    _run(run())


def migrate(*, show_link: bool) -> None:
    settings = configuring.read()
    configuring.require(settings, ("database_url", "kafka_bootstrap"), "migrate")
    configure_logging("warning", "migrate")
    _run(_migrate_servers(settings, lambda database: _offer_setup(database, settings, show_link)))


async def _open_embedded(settings: Settings, folder: DataFolder) -> Backends:
    from firelane_runner.leases import forget_runners

    backends = wiring.embedded(settings, folder.database)
    assert backends.database is not None
    await _migrate(backends.database, backends.bus)
    # We hold the folder's lock, so whoever held a lease is gone.
    await backends.database.write(forget_runners)
    return backends


async def _migrate_servers(
    settings: Settings, then: Callable[[Database], Awaitable[None]] | None = None
) -> None:
    from firelane_platform.bus.kafka import KafkaBus

    database, bus = wiring.postgres(settings, statement_seconds=None), KafkaBus(settings)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(database.close)
        stack.push_async_callback(bus.close)
        await _migrate(database, bus)
        if then:
            await then(database)


async def _offer_setup(database: Database, settings: Settings, show_link: bool, options: str = "") -> None:
    """The link makes an admin of whoever opens it, so one that is not to be shown is not made."""
    from firelane_api.operations.people import links

    opening = "\nChoose the admin's password for the console"
    if show_link and (link := await database.write(links.for_setup, settings.public_url)):
        click.echo(f"{opening} (the link works once, for a day):\n  {link}")
    elif await database.read(links.awaits_setup):
        click.echo(f"{opening}. For the one-time link, run here:\n  firelane people link{options}")


async def _migrate(database: Database, bus: Bus) -> None:
    from firelane_store import migrating

    try:
        await database.write(migrating.migrate)
    except migrating.TooNew as error:
        raise click.ClickException(str(error)) from None
    await bus.create_topics(topics.COMPACTED_BY_NAME)


async def _host(
    settings: Settings,
    backends: Backends,
    names: Sequence[str],
    listening: Listening,
    when_ready: WhenReady | None = None,
) -> None:
    try:
        label = f"firelane-{names[0]}" if len(names) == 1 else "firelane"
        with tracing.exporting(label), web.bind(listening.host, listening.port) as listener:
            try:
                assembly = Assembly(settings, backends)
                services = [assembly.service(name, listening) for name in names]
            except ValueError as error:
                raise click.ClickException(str(error)) from None
            await Process(assembly, services).run(listener, when_ready and (lambda: when_ready(settings)))
    finally:
        await backends.close()


def _run(main: Coroutine[Any, Any, None]) -> None:
    try:
        uvloop.run(main)
    except* (click.ClickException, tracing.CannotTrace, Unavailable, OSError) as group:
        cause: BaseException = group
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        raise (
            cause if isinstance(cause, click.ClickException) else click.ClickException(str(cause))
        ) from None
