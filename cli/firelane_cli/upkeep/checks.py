"""The doctor's checks of each setting and dependency, as seen from this machine."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from firelane_api.operations.resealing import sealed_values
from firelane_cli.client import Client, Refused
from firelane_cli.hosting import wiring
from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.output import Failure, counted
from firelane_contracts import topics
from firelane_platform.blobs import Blobs
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.egress.addresses import EgressPolicy
from firelane_platform.mail import MailClient
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings
from firelane_platform.vault import Vault, WrongKey
from firelane_store.migrating import is_migrated

_SECONDS = 8


class Check(NamedTuple):
    name: str
    result: Literal["ok", "warning", "fault"]
    text: str


class Doubt(Exception):
    """Worth a look, and yet no fault."""


class Checks:
    """Each check returns what it found in order, or raises Doubt, Failure or Unavailable."""

    def __init__(self, settings: Settings, folder: DataFolder | None) -> None:
        self._settings = settings
        self._folder = folder
        self._sealed: list[str] | None = None

    async def run(self, up_is_running: bool) -> list[Check]:
        settings, stored = self._settings, bool(self._settings.database_url or self._folder)
        # A running `up` has its own variables, of which those unset in this shell say nothing.
        unset_counts = stored and not up_is_running
        wanted: dict[str, tuple[object, Callable[[], Awaitable[str]]]] = {
            "database": (stored, self._database),
            "kafka": (settings.kafka_bootstrap, self._kafka),
            "redis": (settings.redis_url, self._redis),
            "blobs": (stored or settings.blob_url, self._blobs),
            "outgoing mail": (unset_counts or settings.smtp_url, self._mail),
            "egress": (unset_counts or settings.egress_allow, self._egress),
            "public URL": (
                settings.database_url or "public_url" in settings.model_fields_set,
                self._public_url,
            ),
        }
        checks = await asyncio.gather(
            *(self._try(name, check) for name, (due, check) in wanted.items() if due)
        )
        return checks + ([await self._try("secret key", self._secret_key)] if stored else [])

    async def _try(self, name: str, check: Callable[[], Awaitable[str]]) -> Check:
        try:
            return Check(name, "ok", await asyncio.wait_for(check(), _SECONDS))
        except Doubt as doubt:
            return Check(name, "warning", str(doubt))
        except (Failure, Unavailable) as fault:
            return Check(name, "fault", self._without_passwords(str(fault)))
        except TimeoutError:
            return Check(name, "fault", f"No answer came in {_SECONDS} s.")
        except Exception as error:
            # A driver's complaint about a URL may quote its password, where ours name the variable.
            text = (
                str(error)
                if "FIRELANE_" in str(error)
                else f"Its settings cannot be used ({type(error).__name__})."
            )
            return Check(name, "fault", self._without_passwords(text))

    def _without_passwords(self, text: str) -> str:
        for _, value in self._settings:
            if isinstance(value, SecretStr):
                secret = value.get_secret_value()
                with suppress(ValueError):
                    secret = urlsplit(secret).password or secret
                text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text

    async def _database(self) -> str:
        if url := self._settings.database_url:
            must_parse(url, "FIRELANE_DATABASE_URL")
            name, database = "Postgres", wiring.postgres(self._settings)
        elif self._folder and self._folder.database.exists():
            name, database = str(self._folder.database), SqliteDatabase(self._folder.database)
        else:
            raise Failure("The data folder has no database.")
        try:
            if not await database.read(is_migrated):
                raise Failure(f"{name} is not at this release's schema: run firelane migrate, or start up.")
            self._sealed = await database.read(sealed_values)
        finally:
            await database.close()
        return f"{name} answers, and has this release's schema."

    async def _kafka(self) -> str:
        from firelane_platform.bus.kafka import KafkaBus

        bus = KafkaBus(self._settings)
        try:
            await bus.check()
            for topic in topics.COMPACTED_BY_NAME:
                # Reads no record, and raises if the topic is absent.
                reading: Any = bus.read(topic, offsets={})
                async with aclosing(reading):
                    await anext(reading, None)
        except Unavailable as outage:
            advice = ": run firelane migrate, or check FIRELANE_KAFKA_PREFIX" * ("not exist" in str(outage))
            raise Failure(f"{outage}{advice}") from None
        finally:
            await bus.close()
        return f"Kafka answers, and every topic under {self._settings.kafka_prefix} has its replicas in sync."

    async def _redis(self) -> str:
        from firelane_platform.coordination.redis import RedisCoordination

        assert self._settings.redis_url is not None
        url = must_parse(self._settings.redis_url, "FIRELANE_REDIS_URL")
        coordination = RedisCoordination(url, self._settings.kafka_prefix)
        try:
            await coordination.check()
        finally:
            await coordination.close()
        return "Redis answers."

    async def _blobs(self) -> str:
        url = self._settings.blob_url or (self._folder and str(self._folder.blobs))
        if not url:
            raise Failure("FIRELANE_BLOB_URL is not set, and serve needs it.")
        # Checking a folder would create it, perhaps as a user other than the services'.
        if "://" not in url and not await asyncio.to_thread(Path(url).expanduser().exists):  # noqa: ASYNC240
            if self._settings.blob_url:
                raise Doubt(f"The folder {url} does not exist here. It is made for the first large body.")
            return "No large body has been stored yet."
        await Blobs(url).check()
        return "The blob store answers."

    async def _mail(self) -> str:
        if self._settings.smtp_url is None:
            raise Doubt(
                "FIRELANE_SMTP_URL is not set here. Without it email steps fail and no alert is mailed."
            )
        await MailClient.of(self._settings).check()
        return "The mail server lets us in."

    async def _egress(self) -> str:
        allowed = self._settings.egress_allow
        EgressPolicy(allowed)
        return f"Steps may reach public addresses{' and ' + ', '.join(allowed) if allowed else ' only'}."

    async def _public_url(self) -> str:
        if "public_url" not in self._settings.model_fields_set:
            raise Doubt("FIRELANE_PUBLIC_URL is not set, so links and webhook URLs name 127.0.0.1.")
        try:
            api, _ = (Client(url, None) for url in (self._settings.public_url, self._settings.hooks_base))
        except Failure:
            raise Failure(
                "FIRELANE_PUBLIC_URL and FIRELANE_HOOKS_URL must look like https://example.com."
            ) from None
        try:
            await asyncio.wait_for(asyncio.to_thread(api.get, "status"), _SECONDS / 2)
        except (Failure, TimeoutError) as error:
            if isinstance(error, Refused) and error.problem.get("status") == 401:
                return f"Firelane answers at {api.url}."
        raise Doubt(f"From here, Firelane does not answer at {api.url}.")

    async def _secret_key(self) -> str:
        key, old = self._key(), [one.get_secret_value() for one in self._settings.old_secret_keys]
        if self._sealed is None:
            raise Doubt("It cannot be tried without the database.")
        stale = unopened(Vault(key), self._sealed)
        if lost := unopened(Vault(key, old), stale):
            raise Failure(
                f"It does not open {len(lost):,} of {counted(len(self._sealed), 'stored value')}."
                " If it was changed, put the earlier one in FIRELANE_OLD_SECRET_KEYS."
            )
        if stale:
            raise Doubt(
                f"An old key is still needed for {counted(len(stale), 'value')}: run firelane reseal."
            )
        return f"It opens all that is stored ({counted(len(self._sealed), 'value')})."

    def _key(self) -> str:
        if self._settings.secret_key:
            return self._settings.secret_key.get_secret_value()
        if self._folder and self._folder.next_secret_key.exists():
            raise Failure("A rotation was cut short: stop up, and run firelane rotate-key again.")
        if self._folder and self._folder.secret_key.exists():
            return self._folder.secret_key.read_text().strip()
        raise (Doubt if self._folder else Failure)("FIRELANE_SECRET_KEY is not set here.")


def unopened(vault: Vault, values: list[str]) -> list[str]:
    left = []
    for value in values:
        try:
            vault.open(value)
        except WrongKey:
            left.append(value)
    return left


def must_parse(secret: SecretStr, variable: str) -> str:
    """Or part of the password would be taken for the host, and named in an error."""
    url = secret.get_secret_value()
    if url.count("@") != urlsplit(url).netloc.count("@") or url.count("@") > 1:
        raise Failure(f"{variable} needs the special characters of its user and password percent-encoded.")
    return url
