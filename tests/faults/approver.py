"""Somebody who approves whatever waits, at whichever API is up."""

import asyncio
import contextlib
import itertools

import aiohttp

# 409: an earlier try, whose answer was lost, has decided it.
_EXPECTED = (200, 409, 503)


@contextlib.asynccontextmanager
async def approver(firelane, observed):
    headers = {"authorization": f"Bearer {firelane.token}"}

    async def approve(api, approval):
        decision = {"step": approval["step"], "decision": "approve"}
        async with http.post(f"{api}/runs/{approval['run_id']}/approval", json=decision) as answer:
            if answer.status not in _EXPECTED:
                observed.surprises.append(f"Approving {approval['run_id']} was answered with {answer.status}")

    async def keep_approving():
        for replica in itertools.cycle(range(2)):
            await asyncio.sleep(0.25)
            api = f"{firelane.member('api', replica).url}/api/v1"
            with contextlib.suppress(aiohttp.ClientError, OSError):
                async with http.get(f"{api}/approvals") as answer:
                    waiting = (await answer.json())["items"] if answer.ok else []
                for approval in waiting:
                    await approve(api, approval)

    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(total=2)) as http:
        task = asyncio.create_task(keep_approving())
        yield
        task.cancel()
