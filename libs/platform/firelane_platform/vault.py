"""Encryption of stored secrets."""

import base64
import contextlib
import functools
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_VERSION = "v1."
_NONCE_BYTES = 12
_SHORTEST_KEY = 32


class WrongKey(Exception):
    """None of the keys opens this value: it was sealed under another key, or has been altered."""


class Vault:
    """Seals with `key` (AES-256-GCM), and opens with it or with any of `old_keys`."""

    def __init__(self, key: str, old_keys: Sequence[str] = ()) -> None:
        self._ciphers = [_cipher(key, "FIRELANE_SECRET_KEY")]
        self._ciphers += [_cipher(old, "Each of FIRELANE_OLD_SECRET_KEYS") for old in old_keys]
        self._opened = functools.lru_cache(maxsize=4096)(self.open_once)

    def seal(self, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = self._ciphers[0].encrypt(nonce, text.encode(errors="surrogatepass"), _VERSION.encode())
        return _VERSION + base64.urlsafe_b64encode(nonce + encrypted).decode()

    def open(self, sealed: str) -> str:
        """Raises WrongKey."""
        return self._opened(sealed)

    def open_once(self, sealed: str) -> str:
        """As `open`, for a value that is too large or too rare to be worth remembering."""
        if sealed.startswith(_VERSION):
            for cipher in self._ciphers:
                with contextlib.suppress(InvalidTag, ValueError):
                    raw = base64.urlsafe_b64decode(sealed.removeprefix(_VERSION))
                    plain = cipher.decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], _VERSION.encode())
                    return plain.decode(errors="surrogatepass")
        raise WrongKey(
            "A stored secret cannot be decrypted with FIRELANE_SECRET_KEY. "
            "If the key was changed, add the earlier one to FIRELANE_OLD_SECRET_KEYS."
        )


def _cipher(key: str, setting: str) -> AESGCM:
    if len(key) < _SHORTEST_KEY:
        raise ValueError(f"{setting} must have at least {_SHORTEST_KEY} characters")
    derivation = HKDF(SHA256(), length=32, salt=None, info=b"firelane vault v1")
    return AESGCM(derivation.derive(key.encode(errors="surrogatepass")))
