"""A mail that has been read, and the fire that it becomes."""

import asyncio
from collections.abc import Collection
from typing import Any

from firelane_contracts import bodies, ids, jsontext, topics
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.events import Refusal
from firelane_ingest_email.reading.masking import masked
from firelane_ingest_email.reading.mime import is_light
from firelane_ingest_email.reading.parsing import Options, Parsed, parse
from firelane_ingest_email.reading.worker import Worker, joined
from firelane_platform import tracing
from firelane_platform.bus import Message

_STORED_AT_ONCE = 8
_PLAINLY = Options()
_OURS = "Firelane sent this mail, and running on it could loop. Chain automations with an emit step."
_ANSWERS_OURS = "This is a bounce of, or an automatic reply to, a mail that Firelane sent."


class Mail:
    def __init__(self, parsed: Parsed, blobs: bodies.BlobStore) -> None:
        self.parsed = parsed
        self.sender = parsed.author.address
        """None unless there is one From header with one well-formed address."""
        self.subject: str = parsed.heading.get("subject", "")
        self.digest = parsed.digest
        self.has_attachments = bool(parsed.files)
        self._blobs = blobs
        self._stored: list[str] = []

    def run_id(self, entry: AutomationEntry) -> str:
        return ids.derived(entry.id, "mail", self.digest)

    @property
    def refusal(self) -> Refusal | None:
        """Why it must not run, whoever sent it."""
        parsed = self.parsed
        if parsed.problem:
            return Refusal(reason="too_large", detail=f"The mail was not read, because {parsed.problem}.")
        if parsed.depth or parsed.answers_ours:
            detail = _OURS if parsed.depth else _ANSWERS_OURS
            return Refusal(status="skipped", reason="loop_guard", detail=detail)
        return None

    async def fire(
        self,
        entry: AutomationEntry,
        at: float,
        *,
        tag: str | None = None,
        private: Collection[str] = (),
        **details: Any,
    ) -> Message:
        """Stores the attachments, so call it only for accepted mail. Raises Unavailable.

        `details` are fields of the fire. The local parts in `private` are masked in the headers' tokens.
        """
        attachments = await self._attachments()
        root = {**self.parsed.heading, "tag": tag, "auto_submitted": self.parsed.automatic}
        heading = masked(jsontext.dumps({**root, "attachments": attachments}), private)
        data = await joined([self.parsed.content, heading[1:]])
        fields: dict[str, Any] = {
            "id": self.run_id(entry),
            "body": await bodies.pack(data, self._blobs),
            "blobs": self._stored or None,
            "depth": self.parsed.depth,
            "refusal": self.refusal,
        }
        fire = entry.fire(at=at, **(fields | details))
        fire.traceparent = tracing.origin(fire.trigger, fire.id, at, automation=entry.name)
        key = entry.order and entry.order_key(fire, payload=jsontext.loads(heading) | self.parsed.opening)
        return Message(topics.FIRES, fire.encode(), key)

    async def _attachments(self) -> list[dict[str, Any]]:
        files = self.parsed.files
        while waiting := files[len(self._stored) :][:_STORED_AT_ONCE]:
            self._stored += await asyncio.gather(*(self._blobs.put(file.data) for file in waiting))
        return [
            {"filename": name, "content_type": kind, "charset": charset, "size": len(data), "blob": blob}
            for (name, kind, charset, data), blob in zip(files, self._stored, strict=True)
        ]


class MailReader:
    def __init__(self, blobs: bodies.BlobStore) -> None:
        self._blobs = blobs
        self._worker = Worker()

    async def read(self, raw: bytes, options: Options = _PLAINLY) -> Mail:
        """Any bytes give a Mail. Raises Unavailable if the process that reads large mail dies."""
        parsed = parse(raw, options) if is_light(raw) else await self._worker.parse(raw, options)
        return Mail(parsed, self._blobs)

    async def close(self) -> None:
        await self._worker.close()
