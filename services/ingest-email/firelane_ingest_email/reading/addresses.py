"""Who a mail says it is from, read strictly, and who it is to, read leniently."""

import email.policy
import re
from email.errors import NonASCIILocalPartDefect, ObsoleteHeaderDefect
from email.utils import getaddresses
from typing import NamedTuple

from firelane_contracts.definitions.email import canonical_sender
from firelane_ingest_email.reading import decoding
from firelane_ingest_email.reading.mime import Headers

_LONGEST_FROM = 1000
_LONGEST_LIST = 16 * 1024
_ATOM = r"[\w!#$%&'*+/=^`{|}~-]++"  # Without ?, so that it cannot be an encoded word
_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*+@[\w-]++(?:\.[\w-]++)*+"
_NAME = r'(?:"((?:[^"\\]|\\.)*+)"[ \t]*+|([^\x00-\x08\x0a-\x1f\x7f()<>\[\]:;@\\,"]*+))'
# Nearly every mailbox has this form. The full parser would cost more than the rest of the mail, and it
# finds defects in how a name is encoded, which say nothing about the address.
_PLAIN = re.compile(rf"{_NAME}<({_ADDRESS})>|({_ADDRESS})", re.ASCII)
_ESCAPE = re.compile(r"\\(.)")
# Neither leaves any doubt about the address: `John Q. Public <...>`, and RFC 6532.
_HARMLESS = (ObsoleteHeaderDefect, NonASCIILocalPartDefect)


class Author(NamedTuple):
    address: str | None
    """As written, but with the domain in lower case."""
    name: str = ""
    doubt: str = ""
    """Why there is no address."""


def author_of(headers: Headers) -> Author:
    if (count := len(headers.all(b"from"))) != 1:
        return Author(None, doubt=f"it has {count or 'no'} From headers")
    value = headers.get(b"from")
    try:
        name, address = _one_mailbox(value)
        canonical_sender(address)
    # The standard parser meets odd input with IndexError, AttributeError, RecursionError and more.
    except Exception:
        return Author(None, doubt="its From header is not exactly one well-formed address")
    local, _, domain = address.rpartition("@")
    return Author(f"{local}@{domain.lower()}", name)


def _one_mailbox(value: str) -> tuple[str, str]:
    if len(value) > _LONGEST_FROM:
        raise ValueError(value)
    if plain := _PLAIN.fullmatch(value):
        name = _ESCAPE.sub(r"\1", plain[1] or plain[2] or "").replace("\t", " ")
        return decoding.words(name).strip(), plain[3] or plain[4]
    header = email.policy.default.header_factory("from", value)
    (mailbox,) = header.addresses
    clear = all(isinstance(defect, _HARMLESS) for defect in header.defects)
    if not (clear and mailbox.username and mailbox.domain and mailbox.addr_spec.isprintable()):
        raise ValueError(value)
    return mailbox.display_name, mailbox.addr_spec


def listed(headers: Headers, name: bytes) -> list[str]:
    value = headers.get(name)
    if len(value) > _LONGEST_LIST:
        value = value[:_LONGEST_LIST].rpartition(",")[0]
    if not value:
        return []
    if plain := _PLAIN.fullmatch(value):
        return [plain[3] or plain[4]]
    try:
        return [address for _, address in getaddresses([value]) if "@" in address]
    except RecursionError:
        return []
