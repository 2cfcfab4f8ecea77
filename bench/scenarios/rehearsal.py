"""A large import, and a rehearsal over its changes, while webhooks keep arriving."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import checks, usage
from tests.harness.client import ok
from tests.table_calls import Sheet

_FIELDS = {"name": "text", "stock": "number", "owner": "text", "due": "date"}
_STOCKS = 20


def rehearsal(trial):
    """A CSV import of 100,000 rows, and rehearsals over those changes."""
    deployment, count = trial.system.deployment, trial.size(100_000)
    watched = partial(_watched, trial.system, deployment.add([{"log": "Still answering"}]))
    rows = (f"Part {n},{n % _STOCKS},owner{n % 500}@example.com,2027-03-01\n" for n in range(count))
    text, tables = ",".join(_FIELDS) + "\n" + "".join(rows), []

    def load():
        tables.append(Sheet(deployment, _FIELDS))
        checks.equal("Records", ok(tables[-1].load(text, fire_triggers=True))["created"], count)

    trial.repeat(f"import, {count:,} rows", lambda: watched(load))
    name = deployment.add(**_rule(tables[-1], 3, "Low"), activate=False)

    def replay(below, text, *to):
        request = {"definition": _rule(tables[-1], below, text, *to)} if text else {}
        done = ok(deployment.api.post(f"/automations/{name}/rehearse", json=request))
        checks.equal("Fires", done["fires"], sum(n % _STOCKS < below for n in range(count)))

    cases = {
        "saved": (3, None),
        "against the live one": (5, "Order"),
        "every one firing": (_STOCKS, "Order"),
        "each to another recipient": (_STOCKS, "Order", "{{record.id}}@example.com"),
    }
    for case, version in cases.items():
        trial.repeat(f"rehearsal, {count:,} changes, {case}", partial(watched, partial(replay, *version)))


def _rule(table, below, text, to="{{record.owner}}"):
    return {
        "trigger": {"record": {"table": table.name, "on": "matches"}},
        "when": [{"field": "record.stock", "less_than": below}],
        "steps": [{"email": {"to": [to], "subject": "{{record.name}}", "text": text}}],
    }


def _watched(system, hook, work):
    """Sends a webhook and reads the memory ten times a second, until `work` is done."""
    services = system.services()

    def memory():
        return sum(usage.rss_megabytes(services).values())

    def timed(call):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    sizes, waits, cpu = [memory()], [], sum(usage.cpu_seconds(services).values())
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(timed, work)
        while not (waits and working.done()):
            waits.append(1000 * timed(lambda: system.deployment.fire(hook)))
            sizes.append(memory())
            time.sleep(0.1)
    return {
        "seconds": working.result(),
        "CPU s": sum(usage.cpu_seconds(services).values()) - cpu,
        "peak RSS MB": max(sizes),
        "added MB": max(sizes) - sizes[0],
        "webhook median ms": statistics.median(waits),
        "webhook slowest ms": max(waits),
    }
