"""A table of a test's own, through the API."""

import uuid

from firelane_contracts import jsontext
from tests.harness.client import ok


class Sheet:
    def __init__(self, client, fields, project="default", **more):
        self.client, self.project = client, project
        self.name = f"table-{uuid.uuid4().hex[:10]}"
        self.applied = ok(self.define(fields, **more))

    def define(self, fields, dry_run=False, **more):
        file = {"project": self.project, "tables": {self.name: {"fields": fields, **more}}}
        return self.client.api.post("/apply", json=file, params={"dry_run": dry_run})

    def call(self, method, path="", **options):
        return self.client.api.request(method, f"/tables/{self.name}{path}", **options)

    def exact(self, method, path="", **options):
        """The answer, with its fractions as decimals."""
        answer = self.call(method, path, **options)
        ok(answer)
        return jsontext.loads(answer.content)

    def add(self, **fields):
        return self.exact("POST", "/records", json={"fields": fields})["id"]

    def change(self, id, **body):
        return self.call("PATCH", f"/records/{id}", json=body)

    def fields(self, id):
        return self.exact("GET", f"/records/{id}")["fields"]

    def history(self, id):
        return self.exact("GET", f"/records/{id}/history")["items"]

    def records(self, **query):
        page = self.exact("GET", "/records", params=query)
        rest = self.records(**query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return page["items"] + rest

    def names(self, **query):
        return [record["name"] for record in self.records(**query)]

    def load(self, text, **options):
        return self.call("POST", "/import", content=text, params=options)


def refusal(answer, status):
    assert answer.status_code == status, answer.text
    problem = answer.json()
    return "\n".join(error["message"] for error in problem.get("errors", [])) or problem["detail"]
