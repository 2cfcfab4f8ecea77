"""Mail as other people's servers write, sign and send it."""

import base64
import functools
import smtplib
import uuid

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa


def letter(sender="ann@acme.example", body="Hello\r\n", **headers):
    """A header's underscores become hyphens, and None leaves it out."""
    usual = {"From": sender, "Subject": "Invoice", "Message_ID": f"<{uuid.uuid4()}@acme.example>"}
    lines = [
        f"{name.replace('_', '-')}: {text}" for name, text in (usual | headers).items() if text is not None
    ]
    return "\r\n".join([*lines, "", body]).encode()


def send_mail(port, to, raw, sender="bounces@acme.example"):
    """The code of the answer that settled the mail."""
    with smtplib.SMTP("127.0.0.1", port, local_hostname="mx.acme.example", timeout=60) as smtp:
        try:
            refused = smtp.sendmail(sender, to, raw, ["SMTPUTF8"])
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        except smtplib.SMTPResponseException as error:
            return error.smtp_code
    return next((code for code, _ in refused.values()), 250)


@functools.cache
def _key():
    key = rsa.generate_private_key(65537, 2048)
    encodings = serialization.Encoding
    private = key.private_bytes(
        encodings.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(encodings.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private, base64.b64encode(public).decode()


def publish_key(nameserver, domain="acme.example", selector="s1", tags=""):
    nameserver.set(f"{selector}._domainkey.{domain}", "TXT", f"v=DKIM1; k=rsa; {tags}p={_key()[1]}")


def signed(raw, domain="acme.example", selector="s1", key=None, **options):
    options.setdefault("canonicalize", (b"relaxed", b"relaxed"))
    return dkim.sign(raw, selector.encode(), domain.encode(), key or _key()[0], **options) + raw
