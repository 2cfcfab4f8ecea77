"""Waits for a person's decision, holding no worker. The API wakes the run when there is one."""

import time
from functools import partial
from typing import Any

from firelane_contracts import jsontext, rendering
from firelane_contracts.definitions.approval import MAX_MESSAGE, Approval
from firelane_contracts.moments import rfc3339
from firelane_runner import approvals
from firelane_runner.agents import mail_policy
from firelane_runner.steps.call import Call, StepFailed, Suspend


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.approval
    assert step is not None
    if "until" not in call.record:
        question = _question(call, step)
        await mail_policy.check_approvers(call, question.approvers)
        call.log(f"Asked {', '.join(question.approvers)}.")
        raise Suspend(question.expires_at, status="awaiting_approval", along=partial(approvals.ask, question))
    row = await call.tools.store.write(approvals.answer, call.run.seq, call.path)
    if row.status == "pending":
        raise Suspend(row.expires_at, status="awaiting_approval")
    if row.status == "timed_out":
        raise StepFailed(f"Nobody decided within {step.timeout}. Asked: {', '.join(row.approvers.split())}")
    output = {
        "decision": row.status,
        "by": row.decider_name,
        "email": row.decider_email,
        "at": rfc3339(row.decided_at),
        "comment": row.comment,
    }
    if row.status == "rejected":
        call.record["output"] = output
        why = f": {row.comment}" if row.comment else ", and gave no reason"
        raise StepFailed(f"{row.decider_email} rejected it{why}")
    return output


def _question(call: Call, step: Approval) -> approvals.Question:
    call.hides_secrets = True
    message = call.scope.text(step.message).strip() or f"May {call.run.plan.name} go on?"
    if len(message) > MAX_MESSAGE:
        # Cutting it would have people approve what they have not seen.
        raise StepFailed(f"The message has {len(message):,} characters, and may have {MAX_MESSAGE:,}")
    shown, now = jsontext.printable(call.run.masked(message), 6 * MAX_MESSAGE), time.time()
    return approvals.Question(
        call.run,
        call.path,
        call.step.id,
        shown,
        rendering.approvers(step.approvers, call.scope),
        now,
        now + step.timeout.seconds,
    )
