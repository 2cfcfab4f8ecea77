"""Setting off the triggers on tables, and reading what came of it."""

from tests.harness.client import ok
from tests.table_calls import Sheet


class Table(Sheet):
    def __init__(self, firelane, project="default", **fields):
        super().__init__(firelane, fields, project)

    def on(self, change, **more):
        return {"record": {"table": self.name, "on": change, **more}}

    def set(self, id, **fields):
        ok(self.change(id, fields=fields))

    def delete(self, id):
        ok(self.call("DELETE", f"/records/{id}"))

    def all(self):
        return [record["fields"] for record in self.records()]

    def rebuild(self, **report):
        ok(self.call("POST", "/rebuilds", json=report))


def said(firelane, runs):
    """The output of each run's last step."""
    return [firelane.wait_run(run["id"])["steps"][-1]["output"] for run in runs]


def fates(runs):
    return [(run["status"], run["reason"]) for run in runs]
