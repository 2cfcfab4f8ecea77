"""A large history, written by SQL."""

import asyncio
import time
from typing import NamedTuple

import asyncpg

from firelane_store.sequence import seq_at
from tests.harness import eventually
from tests.harness.client import Client, ok
from tests.harness.people import Person

PROJECTS = 50
_DAYS = 29
_BATCH = 100_000
# Uneven, as real histories are: auto-0000 has 40% of the runs, auto-0001 has 10% and skipped them all,
# and the last fifth of the automations never ran.
_RUNS = """
with recursive numbers(i) as (
    select cast(:low as bigint) union all select i + 1 from numbers where i < :last
),
made as (
    select i, cast(:began as double precision) + i * cast(:gap as double precision) as at,
        case when i % 10 < 4 then 0 when i % 10 = 4 then 1 else 2 + i / 10 * 7919 % :busy end as number,
        case when i % 10 = 4 then 'skipped' when i % 37 = 0 then 'failed' when i % 101 = 0 then 'refused'
            when i % 9973 = 0 then 'timed_out' else 'succeeded' end as status
    from numbers
)
insert into runs
    (seq, id, definition_id, version, trigger, size, status, error, accepted_at, started_at, ended_at)
select cast(:first as bigint) + i * cast(:stride as bigint),
    'f' || cast(1000000000000000 + i as text) || '000000000000000', definitions.id, 1, 'webhook', 0, status,
    case when status = 'failed' then 'Step 1 (http) failed: POST was answered with 500' end, at, at, at + 0.1
from made cross join definitions
where kind = 'automation' and name = 'auto-' || substr(cast(10000 + number as text), 2)
"""
_STEPS = """
insert into steps (run_seq, nested, path, record)
select seq, false, '0', :record from runs where seq >= :first and status = 'succeeded'
"""
# Each failure is in every inbox, the failure queue and the audit log, and once asked for an approval.
_ALERT = "'failed', accepted_at, definitions.name, runs.id, definitions.name || ' failed', error"
_FAILED = "runs join definitions on definitions.id = runs.definition_id where runs.status = 'failed'"
_AFTERMATH = (
    f"""insert into notifications (seq, user_id, kind, at, automation, run_id, title, text, project, read_at)
    select seq + row_number() over (partition by seq order by users.id), users.id, {_ALERT}, project,
        case when runs.id < 'f1000000000500000' then accepted_at end
    from users cross join {_FAILED}""",
    f"""insert into failure_queue (seq, definition_id, kind, at, automation, run_id, title, text, status)
    select seq, definition_id, {_ALERT}, 'open' from {_FAILED}""",
    f"""insert into audit (seq, at, actor, action, kind, name)
    select seq, accepted_at, 'admin', 'rerun', 'run', runs.id from {_FAILED}""",
    f"""insert into approvals (seq, run_seq, step, message, approvers, asked_at, expires_at, status)
    select seq, seq, '0', 'Go on?', 'admin@example.com', accepted_at, accepted_at, 'timed_out'
    from {_FAILED}""",
)
_RECORD = b'{"id":null,"kind":"log","status":"succeeded","attempts":1,"started_at":1,"log":["Hello"]}'


class Readers(NamedTuple):
    admin: Client
    many: Person
    """A member who reads all projects but the one with the two busiest automations."""
    few: Person
    """A member who reads one quiet project."""


def fill(deployment, automations, runs):
    """For a new deployment. Takes up to 10,000 automations."""
    deployment.apply({"workflows": {"shared": {"steps": [{"log": "Hello"}]}}})
    size = automations // PROJECTS
    for project in range(PROJECTS):
        numbers = range(project * size, (project + 1) * size)
        written = {f"auto-{number:04}": _automation(number) for number in numbers}
        deployment.apply({"project": f"team-{project}", "automations": written})
    _add_runs(deployment, runs, busy=automations * 4 // 5 - 2)
    readers = Readers(deployment, Person(deployment), Person(deployment))
    grant = "insert into project_people (user_id, project, maintains) select users.id, projects.name, false"
    for person, which in ((readers.many, "<> 'team-0'"), (readers.few, "= 'team-7'")):
        where = f"users.name = :name and projects.name like 'team-%' and projects.name {which}"
        deployment.sql(f"{grant} from users, projects where {where}", name=person.name)
    for statement in _AFTERMATH:
        deployment.sql(statement)
    _add_the_rest(deployment, few=automations // 25, records=automations * 4)
    if not deployment.embedded:
        asyncio.run(_vacuum(deployment.env["FIRELANE_DATABASE_URL"]))
    return readers


async def _vacuum(url):
    """What autovacuum would have done while such a history grew. SQLite never has statistics."""
    connection = await asyncpg.connect(url)
    await connection.execute("vacuum analyze")
    await connection.close()


def _automation(number):
    triggers = (
        {"webhook": {}},
        {"webhook": {}},
        {"schedule": {"cron": f"{number % 60} {number % 23} * * *"}},
        {"email": {"allow": ["example.com"]}},
    )
    target = {"workflow": "shared"} if number % 3 == 2 else {"steps": [{"log": "Hello"}]}
    return {"trigger": triggers[number % 4], "tags": [f"tag-{number % 21}"], **target}


def _add_runs(deployment, count, busy):
    gap = _DAYS * 86400 / count
    began = time.time() - _DAYS * 86400 - 60
    keys = {"first": seq_at(began), "stride": seq_at(gap), "began": began, "gap": gap, "busy": busy}
    # In batches, so that the deployment's own writes are not locked out for long.
    for low in range(0, count, _BATCH):
        deployment.sql(_RUNS, low=low, last=min(low + _BATCH, count) - 1, **keys)
    deployment.sql(_STEPS, record=_RECORD, first=keys["first"] + max(count - _BATCH, 0) * keys["stride"])


def _add_the_rest(deployment, few, records):
    asking = {"steps": [{"approval": {"approvers": ["admin@example.com"], "message": "Go on?"}}]}
    orders = {"fields": {"name": "text", "total": "number"}}
    deployment.apply({"workflows": {"asking": asking}, "tables": {"orders": orders}})
    for number in range(few):
        secret = {"value": "made up", "project": f"team-{number % PROJECTS}"}
        ok(deployment.api.put(f"/secrets/secret-{number}", json=secret))
    for _ in range(few):
        ok(deployment.api.post("/workflows/asking/run", json={}))
    rows = "name,total\n" + "".join(f"Order {number},{number * 7 % 1000}\n" for number in range(records))
    job = ok(deployment.api.post("/tables/orders/import", content=rows))["id"]
    eventually(lambda: ok(deployment.api.get(f"/tables/orders/rebuilds/{job}"))["status"] == "finished", 120)
