"""Every FIRELANE_* variable that a server process reads."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


_Commas = BeforeValidator(_split)
_BaseUrl = Annotated[str, AfterValidator(lambda url: url.rstrip("/"))]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FIRELANE_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    database_url: SecretStr | None = None
    """Postgres, as `postgresql://user:password@host/name`."""
    database_pool_size: int = Field(8, ge=2)
    """Most Postgres connections that one process opens."""
    redis_url: SecretStr | None = None
    """Redis, as `redis://` or `rediss://`."""
    blob_url: str | None = None
    """A shared folder or `s3://bucket/prefix` for large bodies. Required with `serve`."""

    kafka_bootstrap: str | None = None
    """Kafka brokers, as comma-separated `host:port`."""
    kafka_tls: bool = False
    """Connect to Kafka over TLS."""
    kafka_ca_file: Path | None = None
    """The certificates that Kafka's is checked against, in place of the system's."""
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    """How to sign in to Kafka."""
    kafka_sasl_username: str | None = None
    """The Kafka user."""
    kafka_sasl_password: SecretStr | None = None
    """The Kafka user's password."""
    kafka_prefix: str = "firelane"
    """Starts the name of every topic and consumer group, so that deployments can share a cluster."""
    kafka_partitions: int = Field(6, ge=1)
    """Partitions of a new topic, and so the most replicas that share its work."""
    topic_retention_days: int = Field(14, ge=1)
    """How long topics keep events, on either bus."""

    secret_key: Annotated[SecretStr, Field(min_length=32)] | None = None
    """32 or more characters that encrypt stored secrets. `up` makes one in the data folder."""
    old_secret_keys: Annotated[list[SecretStr], NoDecode, _Commas] = []
    """Earlier keys, comma-separated, that still decrypt while a rotation is under way."""
    admin_token: SecretStr | None = None
    """The first admin's API token. `up` makes one in the data folder."""
    admin_email: str | None = None
    """The first admin's address."""
    session_days: float = Field(14, gt=0, le=365)
    """How long a browser stays signed in."""
    http_proxies: Annotated[list[IPvAnyNetwork], NoDecode, _Commas] = []
    """CIDRs of reverse proxies whose `X-Forwarded-For` says where a sign-in comes from."""
    oidc_issuer: str | None = None
    """The OpenID Connect provider that people may sign in with."""
    oidc_client_id: str | None = None
    """Firelane's client id at that provider."""
    oidc_client_secret: SecretStr | None = None
    """Its client secret, unless it is a public client."""
    oidc_join_domains: Annotated[list[str], NoDecode, _Commas] = []
    """Comma-separated mail domains whose people may join by OIDC uninvited. Default: none."""
    oidc_join_role: Literal["viewer", "member"] = "viewer"
    """The role that they get."""

    public_url: _BaseUrl = "http://127.0.0.1:8700"
    """Base of the links that Firelane writes."""
    hooks_url: _BaseUrl | None = None
    """Base of webhook URLs. Default: the public URL."""
    egress_allow: Annotated[list[str], NoDecode, _Commas] = []
    """Comma-separated hosts and CIDRs that steps may reach although they are not public."""

    smtp_url: SecretStr | None = None
    """Outgoing mail: `smtp://`, `smtp+starttls://` or `smtps://`, with `user:password@` if needed."""
    mail_from: str = "firelane@localhost"
    """The sender of outgoing mail."""
    mail_domain: str = "localhost"
    """Domain of minted trigger addresses."""
    smtp_trusted_relays: Annotated[list[IPvAnyNetwork], NoDecode, _Commas] = []
    """CIDRs of relays that have already authenticated the sender."""
    smtp_proxies: Annotated[list[IPvAnyNetwork], NoDecode, _Commas] = []
    """CIDRs of load balancers that start each SMTP connection with a PROXY protocol header."""
    smtp_cert_file: Path | None = None
    """A PEM certificate chain for incoming mail. With it, STARTTLS is offered."""
    smtp_key_file: Path | None = None
    """Its PEM private key, unless that is in the same file."""
    smtp_max_connections: int = Field(256, ge=1)
    """Most incoming SMTP connections to one process. One address gets half, unless it is a trusted relay."""
    smtp_idle_seconds: float = Field(300, gt=0)
    """How long an incoming SMTP connection may be silent."""
    dns_server: str | None = None
    """The resolver for DKIM, SPF and DMARC records, as `IP` or `IP:port`. Default: the system's."""

    ai_model: str | None = None
    """The default model of agents and `ai` steps."""
    ai_base_url: str | None = None
    """An OpenAI-compatible chat-completions server. Without it the model is Anthropic's."""
    ai_api_key: SecretStr | None = None
    """The key for that server, or for Anthropic."""

    runner_slots: int = Field(1536, ge=4)
    """Most runs that one runner executes at once. One automation gets up to a third."""
    lease_seconds: float = Field(8, ge=1)
    """How long a runner may be silent before others take over its runs."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe log line that is written."""

    @property
    def hooks_base(self) -> str:
        return self.hooks_url or self.public_url
