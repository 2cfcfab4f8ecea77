"""Hashing passwords, on threads of their own so that a flood of sign-ins holds up nothing else."""

import asyncio
import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

if TYPE_CHECKING:
    from argon2 import PasswordHasher

SHORTEST, LONGEST = 12, 1024

_threads = ThreadPoolExecutor(2, "passwords")


def _strong(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise ValueError(f"a password has from {SHORTEST} to {LONGEST} characters")
    if len(set(password)) < 5:
        raise ValueError("a password needs five or more different characters")
    return password


NewPassword = Annotated[str, AfterValidator(_strong)]


async def hashed(password: str) -> str:
    return await asyncio.wrap_future(_threads.submit(lambda: _hasher().hash(_encoded(password))))


async def matches(stored: str | None, password: str) -> bool:
    """Takes as long without a stored hash as with one."""
    return await asyncio.wrap_future(_threads.submit(_matches, stored, password))


def _matches(stored: str | None, password: str) -> bool:
    from argon2.exceptions import VerificationError

    decoy = _decoy()
    try:
        return _hasher().verify(stored or decoy, _encoded(password))
    except VerificationError:
        return False


def _encoded(password: str) -> bytes:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


@cache
def _hasher() -> "PasswordHasher":
    from argon2 import PasswordHasher

    # Argon2id as OWASP recommends it. The library's default takes 64 MB for each attempt.
    return PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


@cache
def _decoy() -> str:
    return _hasher().hash(secrets.token_bytes())
