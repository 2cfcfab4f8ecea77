"""What `firelane doctor` looks at: this machine's settings, and the server's own view."""

import asyncio
import logging
import os
from pathlib import Path

import click

from firelane_cli import discovery
from firelane_cli.client import Client, Unreachable
from firelane_cli.hosting import configuring
from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.output import Failure
from firelane_cli.upkeep.checks import Check, Checks


def examine(data: Path | None) -> list[Check]:
    # The drivers would log each retry between the lines of the report.
    logging.disable()
    folder = _folder(data)
    local = _from_here(folder)
    return local + _from_server(folder, optional=bool(local))


def _folder(data: Path | None) -> DataFolder | None:
    if data is None:
        url = os.environ.get("FIRELANE_URL", "").strip().rstrip("/").replace("://localhost:", "://127.0.0.1:")
        running = discovery.running()
        running = [one for one in running if one.url == url] if url else discovery.nearest(running)
        if len(running) == 1:
            data = Path(running[0].data)
        elif not url and Path(".firelane").is_dir():
            data = Path(".firelane")
    return DataFolder(data) if data else None


def _ups_on(folder: DataFolder | None) -> list[discovery.Local]:
    return [one for one in discovery.running() if folder and Path(one.data) == folder.path]


def _from_here(folder: DataFolder | None) -> list[Check]:
    try:
        settings = configuring.read()
    except click.ClickException as error:
        return [Check("settings", "fault", line) for line in error.message.splitlines()]
    checks = asyncio.run(Checks(settings, folder).run(up_is_running=bool(_ups_on(folder))))
    try:
        if any(getattr(settings, field) for field in configuring.SERVERS):
            configuring.require(settings, configuring.SERVERS, "A deployment on servers also")
    except click.ClickException as error:
        return [Check("settings", "fault", error.message), *checks]
    return checks


def _from_server(folder: DataFolder | None, optional: bool) -> list[Check]:
    """With no server named or found, the checks from here may be all that is wanted."""
    named = bool(os.environ.get("FIRELANE_URL"))
    its_up = _ups_on(folder)
    if folder and not (named or its_up):
        return [Check("server", "warning", f"No up is running on {folder.path}.")]
    try:
        api = Client.find() if named or not its_up else Client(its_up[0].url, its_up[0].token)
        status = api.get("status")
    except Failure as failure:
        absent = isinstance(failure, Unreachable) and optional and not named
        return [Check("server", "warning" if absent else "fault", " ".join(failure.message.splitlines()))]
    up = ", ".join(name for name, alive in status["services"].items() if alive)
    return [
        Check("server", "ok", f"{api.url} answers. Up: {up}."),
        *(Check("server", "fault" if one["fault"] else "warning", one["text"]) for one in status["findings"]),
    ]
