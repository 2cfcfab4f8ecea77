"""A command that sends a webhook with the native signature, in sh, bash or zsh."""

from shlex import quote
from urllib.parse import urlsplit

SAMPLE = quote('{"name": "Ada"}')
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def signed_curl(url: str, secret: str, spelled: tuple[str, str] | None = None) -> str:
    """The shell signs it when it runs, so it never goes stale. `spelled` is shell words for the two."""
    url_word, secret_word = spelled or (quote(url), quote(secret))
    # OpenSSL puts a label before the digest; the LibreSSL of macOS may not.
    digest = f"openssl dgst -sha256 -hmac {secret_word} | sed 's/.* //'"
    direct = " --noproxy '*'" if urlsplit(url).hostname in LOOPBACK else ""
    return (
        f"curl -sS -w '\\n'{direct} {url_word} -H 'content-type: application/json' -d {SAMPLE}"
        ' -H "x-webhook-timestamp: $((sent_at=$(date +%s)))"'
        f""" -H "x-webhook-signature: $(printf '%s.%s' "$sent_at" {SAMPLE} | {digest})\""""
    )
