"""Shorthand for the API's tests."""

import uuid

from tests.harness.client import ok

LOG = [{"log": "hello"}]
HOLD = [{"wait": "1h"}]
MANUAL = {"trigger": {"manual": {}}, "steps": LOG}
MAILBOX = {"host": "127.0.0.1", "username": "ann", "secret": "imap"}


def fresh(kind="name"):
    return f"{kind}-{uuid.uuid4().hex[:10]}"


def get(firelane, path, **params):
    return ok(firelane.api.get(path, params=params))


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status and document["title"] and document["detail"]
    return document


def errors(firelane, file, **options):
    """Why an apply is refused, by dotted path."""
    refusal = problem(firelane.api.post("/apply", json=file, params=options), 422)
    return {".".join(map(str, error["path"])): error["message"] for error in refusal["errors"]}


def actions(applied):
    return {change["name"]: (change["action"], change["version"]) for change in applied["changes"]}
