"""A command that sends a webhook with the native signature, in sh, bash or zsh."""

from shlex import quote
from urllib.parse import urlsplit

LOOPBACK = ("127.0.0.1", "::1", "localhost")
SAMPLE = quote('{"name": "Ada"}')


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def signed_curl(url: str, secret: str) -> str:
    """The shell signs it when it runs, so it does not go stale."""
    # OpenSSL puts a label before the digest; the LibreSSL of macOS may not.
    digest = f"openssl dgst -sha256 -hmac {quote(secret)} | sed 's/.* //'"
    direct = " --noproxy '*'" if is_loopback(url) else ""
    return (
        f"curl -sS -w '\\n'{direct} {quote(url)} -H 'content-type: application/json' -d {SAMPLE}"
        ' -H "x-webhook-timestamp: $((sent_at=$(date +%s)))"'
        f""" -H "x-webhook-signature: $(printf '%s.%s' "$sent_at" {SAMPLE} | {digest})\""""
    )
