"""Reading the settings, and saying plainly what is wrong with them."""

from collections.abc import Iterable

import click
from pydantic import SecretStr, ValidationError

from firelane_cli.hosting.data_folder import DataFolder, kept_secret
from firelane_platform.settings import Settings

SERVERS = ("database_url", "kafka_bootstrap", "redis_url")


def _variables(fields: Iterable[object]) -> str:
    return ", ".join(f"FIRELANE_{str(field).upper()}" for field in fields)


def read() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        lines = [f"{_variables(problem['loc'][:1])}: {problem['msg']}" for problem in error.errors()]
        raise click.ClickException("\n".join(lines)) from None


def require(settings: Settings, fields: Iterable[str], purpose: str) -> None:
    if unset := [field for field in fields if getattr(settings, field) is None]:
        raise click.ClickException(f"{purpose} needs {_variables(unset)}.")


def for_up(folder: DataFolder, host: str, port: int) -> Settings:
    """The settings, with what is unset taken from the data folder."""
    settings = read()
    if given := [field for field in SERVERS if getattr(settings, field)]:
        require(settings, SERVERS, f"With {_variables(given)} set, up also")
    elif folder.moved.exists():
        raise click.ClickException(
            f"firelane move has taken {folder.path} to Postgres and Kafka, and running it here too would fire"
            " everything twice. If the move was cut short, run it again. To go back, stop the services and"
            f" delete {folder.moved}: what they have done is then forgotten."
        )
    if settings.secret_key is None:
        if folder.database.exists() and not folder.secret_key.exists():
            raise click.ClickException(
                f"Set FIRELANE_SECRET_KEY: the key to the secrets in {folder.path} is not kept there."
            )
        settings.secret_key = SecretStr(kept_secret(folder.secret_key))
        if folder.next_secret_key.exists():
            # A rotation was cut short, and what it had resealed opens only with this.
            settings.old_secret_keys = [
                *settings.old_secret_keys,
                SecretStr(kept_secret(folder.next_secret_key)),
            ]
    settings.admin_token = settings.admin_token or SecretStr(kept_secret(folder.admin_token))
    settings.blob_url = settings.blob_url or str(folder.blobs)
    if "public_url" not in settings.model_fields_set:
        settings.public_url = local_url(host, port)
    return settings


def local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
