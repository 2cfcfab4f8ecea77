"""The load generator for SMTP. A mail's subject is its id."""

import asyncio
import base64
import os
import uuid

SENDER = "orders@example.com"

_CONNECTIONS = 16
_LINE = b"Thank you for your order. It will leave our warehouse within two working days.\r\n"


def letters(recipient, count, size):
    """{subject: what follows DATA}"""
    subjects = [uuid.uuid4().hex for _ in range(count)]
    content = b"Content-Type: text/plain; charset=utf-8\r\n\r\n" + _LINE * (size // len(_LINE))
    return {subject: _mail(recipient, subject, content) for subject in subjects}


def parcel(recipient, size):
    """One mail that comes to `size` bytes with its attachment."""
    subject = uuid.uuid4().hex
    encoded = base64.encodebytes(os.urandom(size * 57 // 78)).replace(b"\n", b"\r\n")
    content = (
        b"Content-Type: multipart/mixed; boundary=part\r\n\r\n--part\r\n\r\n%s--part\r\n"
        b"Content-Type: application/pdf\r\nContent-Disposition: attachment; filename=scan.pdf\r\n"
        b"Content-Transfer-Encoding: base64\r\n\r\n%s--part--\r\n"
    ) % (_LINE, encoded)
    return {subject: _mail(recipient, subject, content)}


def _mail(recipient, subject, content):
    headers = (
        f"From: {SENDER}\r\nTo: {recipient}\r\nSubject: {subject}\r\nMessage-ID: <{subject}@example.com>\r\n"
        "Date: Mon, 4 Jan 2027 09:00:00 +0000\r\nMIME-Version: 1.0\r\n"
    )
    return headers.encode() + content + b".\r\n"


async def deliver(port, recipient, mails):
    """Returns once every mail has been accepted."""
    pending = iter(mails.values())
    async with asyncio.timeout(600):
        await asyncio.gather(
            *(_converse(port, recipient, pending) for _ in range(min(_CONNECTIONS, len(mails))))
        )


async def _converse(port, recipient, pending):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def say(data, expected):
        writer.write(data)
        while (reply := await reader.readline())[3:4] == b"-":
            pass
        if not reply.startswith(expected):
            raise RuntimeError(f"A mail was not accepted: {reply!r}")

    try:
        await say(b"", b"220")
        await say(b"EHLO relay.example.com\r\n", b"250")
        for mail in pending:
            await say(f"MAIL FROM:<{SENDER}>\r\n".encode(), b"250")
            await say(f"RCPT TO:<{recipient}>\r\n".encode(), b"250")
            await say(b"DATA\r\n", b"354")
            await say(mail, b"250")
    finally:
        writer.close()
