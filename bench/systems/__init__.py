"""What is measured. A system is a context manager that is made from the rig and has:

- `offer(job)`: get ready for the job, and give the doors that take it
- `tunings(job)`, `tune(tuning)`: the set-ups worth trying for the job, and a change to one of them
- `mark()`, `settled(requests)`, `succeeded()`: what its store shows, for the runs since the mark
- `processes()`, `logs()`
"""

from bench.systems.celery import Celery
from bench.systems.dbos import Dbos, DbosQueue
from bench.systems.firelane import Embedded, OnKafka
from bench.systems.smtp import BareSmtp

OURS = ("embedded", "kafka")

# Kafka comes last, so that an idle broker takes nothing from the others.
SYSTEMS = {
    "embedded": Embedded,
    "aiosmtpd": BareSmtp,
    "celery": Celery,
    "dbos": Dbos,
    "dbos-queue": DbosQueue,
    "kafka": OnKafka,
}
