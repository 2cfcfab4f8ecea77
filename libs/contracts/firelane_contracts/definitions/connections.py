"""The saved ways into other apps, and the step that uses one."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from firelane_contracts.apps import shipped_names
from firelane_contracts.definitions.apps import App, BaseUrl, Provider
from firelane_contracts.definitions.mailbox import Line
from firelane_contracts.definitions.records import SavesToField
from firelane_contracts.model import Model, Name, Use

__all__ = ["App", "Client", "Connection", "Connector"]


class Client(Provider):
    """An OAuth 2 client. What it leaves out of the server's settings is the app's."""

    client_id: Line
    client_secret: Name | None = None
    """The secret that holds it. A public client has none."""
    refresh_token: Name | None = None
    """The secret that holds it, which authorizing in the browser sets. Without it: client credentials."""

    @property
    def in_browser(self) -> bool:
        """Whether a person can authorize it there."""
        return bool(self.authorize_url and self.refresh_token)

    def identity(self, value_of: Callable[[str], str]) -> dict[str, str]:
        """What tells the token URL which client is asking. `value_of` gives a secret's value."""
        secret = {"client_secret": value_of(self.client_secret)} if self.client_secret else {}
        return {"client_id": self.client_id, **secret}

    @model_validator(mode="after")
    def _has_a_grant(self) -> Self:
        if not (self.client_secret or self.refresh_token):
            raise ValueError("oauth needs refresh_token, or client_secret for the client credentials grant")
        return self


class Connection(Model):
    app: Name
    """One that comes with Firelane, or one defined under `apps`."""
    secret: Name | None = None
    """The secret that holds the API key."""
    oauth: Client | None = None
    """Signs in with OAuth 2, in place of `secret`."""
    base_url: BaseUrl | None = None
    """The only place that the credential is sent to. Default: the app's."""
    account: Line | None = None
    """For an app that asks which account is meant, such as Twilio."""
    username: Line | None = None
    """For an app that uses HTTP Basic. Default: the account."""

    def secrets(self) -> list[str]:
        names = (self.oauth.client_secret, self.oauth.refresh_token) if self.oauth else (self.secret,)
        return [name for name in names if name]

    def uses(self) -> Iterator[Use]:
        yield from (Use(("oauth" if self.oauth else "secret",), "secret", name) for name in self.secrets())
        if self.app not in shipped_names():
            yield Use(("app",), "app", self.app)

    def settled(self, app: App, trusted: bool) -> Self:
        """With what it leaves to the app filled in. Raises ValueError if something is still missing.

        An app's maintainers could move its hosts. So it is `trusted` only if it comes with Firelane, or is
        in one project with the connection and with each of its secrets.
        """
        foreign = "belongs to another project than the connection or its secret"
        why = f"the app {self.app!r} {'has none' if trusted else foreign}"
        if not (base_url := self.base_url or (trusted and app.base_url)):
            raise ValueError(f"it needs a base_url, since {why}")
        if not self.account and (app.needs_account or (app.sign_in.basic and not self.username)):
            raise ValueError(f"the app {self.app!r} needs an account")
        oauth = self.oauth
        if oauth:
            inherited = app.oauth.written() if trusted else {"scope": app.oauth.scope}
            oauth = oauth.model_copy(update=inherited | oauth.written())
            if not oauth.token_url:
                raise ValueError(f"its oauth needs a token_url, since {why}")
        return self.model_copy(update={"base_url": base_url, "oauth": oauth})

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        self.only_one_of(("secret", "oauth"), "a connection")
        return self


class Connector(SavesToField):
    connection: Name
    action: Name
    """One of the actions of the connection's app."""
    arguments: dict[str, Any] = Field({}, alias="with")
    """The action's arguments, with tokens."""

    def uses(self) -> Iterator[Use]:
        yield Use(("connection",), "connection", self.connection)
