"""Backups, the secret key, and moving to servers."""

from pathlib import Path

import click

from firelane_cli import discovery
from firelane_cli.client import Client
from firelane_cli.options import FOLDER, data_option, json_option
from firelane_cli.output import Failure, counted, fields, report, say

_stopped_folder = data_option("The data folder of up.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--data", type=FOLDER, help="The data folder of up. Default: .firelane, or the running one's.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup(file: Path, data: Path | None, force: bool) -> None:
    """Save the data folder of up, which may be running."""
    from firelane_cli.hosting.data_folder import DataFolder
    from firelane_cli.upkeep import backups

    if data is None:
        running = [] if Path(".firelane").exists() else discovery.nearest(discovery.running())
        data = Path(running[0].data if len(running) == 1 else ".firelane")
    folder = DataFolder(data)
    if file.exists() and not force:
        raise Failure(f"{file} exists. Choose another name, or pass --force.")
    blobs = backups.save(folder, file)
    say(f"Saved the database and {counted(blobs, 'blob')} of {folder.path} to {file}.")
    if folder.secret_key.exists():
        say("The file holds the secret key, so whoever has it can read every secret. Keep it private.")
    else:
        say("The secret key is not in the file. Keep FIRELANE_SECRET_KEY too, or the secrets are lost.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_stopped_folder
def restore(file: Path, data: Path) -> None:
    """Unpack a backup into an empty data folder."""
    from firelane_cli.hosting.data_folder import DataFolder
    from firelane_cli.upkeep import backups

    if not file.exists():
        raise click.UsageError(
            f"There is no backup {file}. An automation comes back with `firelane unarchive NAME`."
        )
    folder = DataFolder(data)
    backups.restore(file, folder)
    say(f"Restored {folder.path}. Start it with: firelane up --data {data}")


@click.command()
@json_option
def reseal(as_json: bool) -> None:
    """Encrypt all secrets anew with FIRELANE_SECRET_KEY.

    Run it once every process has the new key, and the old one in FIRELANE_OLD_SECRET_KEYS.
    """
    done = Client.find().post("reseal")
    counts = counted(done["secrets"], "secret"), counted(done["endpoints"], "endpoint")
    report(
        done,
        as_json,
        f"Resealed {counts[0]}, {counts[1]} and {counted(done['oauth_tokens'], 'OAuth token')}.",
    )
    if done["unreadable"]:
        raise Failure("No key of the API opens these, so they are unchanged:", *done["unreadable"])


@click.command("rotate-key")
@_stopped_folder
def rotate_key(data: Path) -> None:
    """Replace the secret key in the data folder of a stopped up."""
    from firelane_cli.hosting.data_folder import DataFolder
    from firelane_cli.upkeep import key_file

    folder = DataFolder(data)
    unreadable = key_file.rotate(folder)
    say(f"{folder.secret_key} has a new key. Earlier backups still hold the old one.")
    if unreadable:
        raise Failure("The old key did not open these either, so they are unchanged:", *unreadable)


@click.command()
@_stopped_folder
def move(data: Path) -> None:
    """Move a stopped up to Postgres and Kafka.

    It copies everything to FIRELANE_DATABASE_URL, FIRELANE_KAFKA_BOOTSTRAP and FIRELANE_BLOB_URL, on which no
    service may have run yet. If it is cut short, run it again.
    """
    from firelane_cli.hosting import configuring
    from firelane_cli.hosting.data_folder import DataFolder
    from firelane_cli.upkeep.moving import move as moving

    folder, settings = DataFolder(data), configuring.read()
    configuring.require(settings, ("database_url", "kafka_bootstrap", "blob_url"), "move")
    moving.move(folder, settings)
    needs = {
        "FIRELANE_SECRET_KEY": "as it is set here"
        if settings.secret_key
        else f"what {folder.secret_key} holds",
        "FIRELANE_OLD_SECRET_KEYS": "as it is set here" if settings.old_secret_keys else None,
        "FIRELANE_HOOKS_URL": "the base of the webhook URLs that senders have, now leading to ingest-webhook",
        "FIRELANE_PUBLIC_URL": "the address that people use, now leading to api",
        "FIRELANE_MAIL_DOMAIN": "as up had it, with its MX record leading to ingest-email",
    }
    say(
        f"Moved. {folder.path} is as it was, but up now refuses to run on its database.",
        "Start the services with the addresses given here, FIRELANE_REDIS_URL, up's other settings, and:",
        *fields(needs, "  "),
        "Passwords and API tokens still work. A new FIRELANE_ADMIN_TOKEN replaces the one that up had.",
    )
