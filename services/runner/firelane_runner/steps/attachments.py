"""Finding the attachments that a token names."""

from firelane_platform.mail import Attachment
from firelane_runner.steps.call import Call, StepFailed


async def load(call: Call, template: str) -> list[Attachment]:
    value = call.scope.value(template)
    found = []
    for one in value if isinstance(value, list) else [value]:
        blob = one.get("blob") or one.get("id") if isinstance(one, dict) else None
        # Only this fire's own blobs: a payload could otherwise name another run's.
        if not blob or blob not in (call.run.fire.blobs or ()):
            raise StepFailed(f"{template} is not an attachment of the mail or record that started this run")
        data = await call.tools.parts.blobs.get(blob)
        kind = one.get("content_type") or "application/octet-stream"
        kind += f"; charset={one['charset']}" if one.get("charset") else ""
        found.append(Attachment(one.get("filename") or "attachment", kind, data))
    return found
