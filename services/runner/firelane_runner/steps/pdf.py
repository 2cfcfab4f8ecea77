"""Prints a template, saves the file, then mails it. Each is a part with a checkpoint of its own."""

import asyncio
from functools import partial
from typing import Any

from firelane_contracts import rendering
from firelane_contracts.definitions.printing import Pdf
from firelane_contracts.fields.values import File
from firelane_platform.blobs import BlobMissing
from firelane_platform.mail import Attachment
from firelane_platform.printing.jobs import MOST_SECONDS, PrintFailed
from firelane_platform.printing.press import Press
from firelane_runner import printing
from firelane_runner.agents import mail_policy
from firelane_runner.steps import email, saving
from firelane_runner.steps.call import Call, StepFailed

_TYPE = "application/pdf"
_MOST_WAIT_SECONDS = 86_400
_PRESS = Press(processes=2)


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.pdf
    assert step is not None
    output: dict[str, Any] = dict(await call.walk.part(call, 0, "print", partial(_print, step)))
    file = File(output.pop("id"), output["filename"], _TYPE, output["size"])
    if step.save_to:
        await saving.save(call, step.save_to, file, part=1)
    if step.email:
        output |= await call.walk.part(call, 2, "email", partial(_mail, step, file), call.step.at_most_once)
    return output


async def _print(step: Pdf, call: Call) -> dict[str, Any]:
    """The file is stored, so that the record and the mail get the same one whatever happens between."""
    if step.save_to:
        await saving.check(call, step.save_to, kinds=("attachment",))
    if step.email:
        await mail_policy.check(call, rendering.mail(step.email, call.scope).addressed)
    job, filename = await printing.prepared(call, step, min(call.timeout(MOST_SECONDS), MOST_SECONDS))
    try:
        async with asyncio.timeout(min(call.run.time_left(), _MOST_WAIT_SECONDS)):
            printed = await _PRESS.print(job)
    except (PrintFailed, TimeoutError) as failure:
        raise StepFailed(str(failure) or "Time ran out in the wait for a turn to print") from None
    for note in printed.notes:
        call.log(note)
    id = await call.tools.parts.blobs.put(printed.pdf)
    return {"id": id, "filename": filename, "size": len(printed.pdf), "pages": printed.pages}


async def _mail(step: Pdf, file: File, call: Call) -> dict[str, Any]:
    assert step.email is not None
    try:
        pdf = Attachment(file.filename, _TYPE, await call.tools.parts.blobs.get(file.id))
    except BlobMissing:
        raise StepFailed("The printed file is no longer stored") from None
    files = [pdf, *await email.files_of(call, step.email)]
    return await email.send(call, rendering.mail(step.email, call.scope), files)
