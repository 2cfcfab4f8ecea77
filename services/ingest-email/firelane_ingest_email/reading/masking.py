"""Keeps triggers' private addresses out of what is stored, where more people can read than may know them."""

import re
from collections.abc import Collection

MASK = "***"


def masked(data: bytes, local_parts: Collection[str]) -> bytes:
    """`data` with each of these local parts, which are in lower case, masked where it starts an address."""
    lowered = data.lower() if local_parts else b""
    for local in map(str.encode, local_parts):
        if local in lowered:
            data = re.sub(rb"(?i)%s(?=[+@]|%%2b|%%40)" % re.escape(local), MASK.encode(), data)
    return data


def masked_text(text: str, local_parts: Collection[str]) -> str:
    return masked(text.encode(errors="surrogatepass"), local_parts).decode(errors="surrogatepass")
