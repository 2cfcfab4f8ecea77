"""Traces, as a collector receives them over OTLP/HTTP."""

import os
import subprocess
import sys
import uuid
from dataclasses import dataclass

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.api_calls import LOG
from tests.harness import Deployment, eventually
from tests.harness.client import ok
from tests.harness.deployment import COMMAND
from tests.harness.mail_senders import letter, send_mail

SENDER = "00f067aa0ba902b7"


@dataclass
class Span:
    trace: str
    id: str
    parent: str
    name: str
    service: str
    facts: dict
    failed: bool


def values(attributes):
    return {
        one.key.removeprefix("firelane."): getattr(one.value, one.value.WhichOneof("value"))
        for one in attributes
    }


def received(collector, trace):
    return [
        Span(
            trace,
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.name,
            values(batch.resource.attributes)["service.name"],
            values(span.attributes),
            span.status.code == span.status.STATUS_CODE_ERROR,
        )
        for request in list(collector.requests)
        for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in batch.scope_spans
        for span in scope.spans
        if span.trace_id.hex() == trace
    ]


def lineages(spans):
    """Each span as the names from the top of its trace down to it."""
    by_id = {span.id: span for span in spans}

    def lineage(id):
        span = by_id.get(id)
        if span is None:
            return ["sender" if id == SENDER else "lost"] if id else []
        return [*lineage(span.parent), span.name]

    return sorted(" > ".join(lineage(span.id)) for span in spans)


def shows(collector, trace, expected):
    def probe():
        spans = received(collector, trace)
        assert lineages(spans) == sorted(expected)
        return spans

    return eventually(probe)


def one_log(top, name, admitted=True):
    return [top, f"{top} > run {name}", f"{top} > run {name} > step log", *[f"{top} > admit"] * admitted]


def new_trace(flags="01"):
    trace = uuid.uuid4().hex
    return trace, {"traceparent": f"00-{trace}-{SENDER}-{flags}"}


@pytest.fixture(scope="module")
def collector(sink):
    return sink.target(body=b"")


@pytest.fixture(scope="module")
def traced(servers, collector, tmp_path_factory):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "FIRELANE_SMTP_TRUSTED_RELAYS": "127.0.0.1/32",
    }
    with Deployment(tmp_path_factory.mktemp("firelane"), servers, {"notifier": 0}, env) as deployment:
        yield deployment


def test_a_senders_trace_reaches_each_step_the_next_automation_and_the_target(traced, collector, sink):
    target, event, (trace, headers) = sink.target(), f"paid.{uuid.uuid4().hex}", new_trace()
    second = traced.add(LOG, {"event": {"name": event}})
    first = traced.add([{"id": "ledger", "http": {"url": target.url}}, {"emit": {"event": event}}])
    run = traced.fire(first, headers=headers)
    top = f"sender > webhook > run {first}"
    expected = ["sender > webhook", "sender > webhook > admit", top, f"{top} > step ledger"]
    spans = {
        one.name: one for one in shows(collector, trace, expected + one_log(f"{top} > step emit", second))
    }
    ledger = spans["step ledger"]
    assert target.requests[0].headers["traceparent"] == f"00-{trace}-{ledger.id}-01"
    assert ledger.facts == {
        "id": run,
        "status": "succeeded",
        "step.kind": "http",
        "step.path": "0",
        "step.attempt": 1,
        "step.http_status": 200,
    }
    services = ("firelane",) * 2 if traced.embedded else ("firelane-ingest-webhook", "firelane-runner")
    assert (spans["webhook"].service, ledger.service) == services


def test_failures_are_marked_and_no_span_holds_a_payload_url_or_secret(traced, collector, sink):
    target = sink.target(script=[503, 400], body=b"private-answer")
    secret = traced.add_secret("private-secret")
    http = {
        "url": target.url + "/private-path?private-query",
        "headers": {"authorization": f"{{{{secrets.{secret}}}}}"},
        "json": "{{webhook}}",
    }
    name = traced.add([{"http": http, "retry": {"attempts": 2}}])
    run = traced.fire(name, {"card": "private-payload"})
    assert "private-answer" in traced.wait_run(run, "failed")["error"]
    tries = [f"webhook > run {name}", f"webhook > run {name} > step http"] * 2
    spans = shows(collector, run, ["webhook", "webhook > admit", *tries])
    failures = [(one.facts["status"], one.facts.get("step.http_status")) for one in spans if one.failed]
    assert failures == [("retrying", 503), ("failed", 400), ("failed", None)]
    sent = b"".join(request.body for request in collector.requests)
    token = traced.webhook_urls[name].rpartition("/")[2]
    assert [text for text in ("private-", token, traced.token, "/api/") if text.encode() in sent] == []


def test_events_run_now_and_test_deliveries_continue_the_callers_trace(traced, collector):
    event = f"paid.{uuid.uuid4().hex}"
    name = traced.add(LOG, {"event": {"name": event}})
    for path, body, top in [
        ("/events", {"name": event}, "event"),
        (f"/automations/{name}/run", None, "run now"),
        (f"/automations/{name}/send", {}, "send"),
    ]:
        trace, headers = new_trace()
        ok(traced.api.post(path, json=body, headers=headers))
        shows(collector, trace, one_log(f"sender > {top}", name, admitted=top != "run now"))


def test_a_mail_and_a_slot_each_start_a_trace_with_the_runs_id(traced, collector):
    mailed = traced.add(LOG, {"email": {"allow": ["acme.example"]}})
    assert send_mail(traced.smtp_port, traced.automation(mailed)["email_address"], letter()) == 250
    timed = traced.add(LOG, {"schedule": {"every": "1s"}})
    for name, top in ((mailed, "email"), (timed, "schedule")):
        shows(collector, traced.wait_runs(name)[0]["id"], one_log(top, name))
    traced.act(timed, "deactivate")


def test_a_malformed_traceparent_is_ignored_and_an_unsampled_one_is_respected(traced, collector, sink):
    target, (trace, headers) = sink.target(), new_trace("00")
    traced.wait_run(traced.fire(traced.add([{"http": {"url": target.url}}]), headers=headers))
    name = traced.add(LOG)
    shows(collector, traced.fire(name, headers={"traceparent": "00-nonsense"}), one_log("webhook", name))
    assert received(collector, trace) == []
    assert target.requests[0].headers["traceparent"].split("-")[1::2] == [trace, "00"]


def test_spans_are_flushed_at_shutdown_and_the_trace_goes_on_after_a_restart(traced, collector):
    event = f"paid.{uuid.uuid4().hex}"
    name = traced.add([{"id": "hear", "wait_for_event": {"event": event, "timeout": "1h"}}, *LOG])
    traced.stop("runner")
    traced.env["OTEL_BSP_SCHEDULE_DELAY"] = "3600000"
    traced.start()
    run = traced.wait_run(traced.fire(name), "waiting")["id"]
    assert "step hear" not in [span.name for span in received(collector, run)]
    traced.stop("runner")
    assert "step hear" in [span.name for span in received(collector, run)]
    traced.env["OTEL_BSP_SCHEDULE_DELAY"] = "50"
    traced.start()
    ok(traced.api.post("/events", json={"name": event}))
    hearing = f"webhook > run {name} > step hear"
    spans = shows(collector, run, [*one_log("webhook", name), f"webhook > run {name}", hearing, hearing])
    assert [span.facts["status"] for span in spans if span.name == "step hear"] == ["waiting", "succeeded"]


def test_a_collector_that_never_answers_holds_up_neither_runs_nor_shutdown(sink, tmp_path):
    silent = sink.target(hold=True)
    env = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": silent.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "600"}
    with Deployment(tmp_path, env=env) as deployment:
        deployment.wait_run(deployment.fire(deployment.add(LOG)), "succeeded")
        deployment.stop()
        assert "did not take the last spans" in deployment.logs()
    silent.hold = False


def test_without_an_endpoint_the_sdk_is_not_imported_and_no_header_is_sent(sink, tmp_path):
    target = sink.target()
    with Deployment(tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}, command=COMMAND) as deployment:
        deployment.wait_run(deployment.fire(deployment.add([{"http": {"url": target.url}}])), "succeeded")
        assert "firelane_platform.tracing" in deployment.logs()
        assert "opentelemetry.sdk" not in deployment.logs()
    assert "traceparent" not in target.requests[0].headers


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({}, "Install firelane[otel]"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf only"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "127.0.0.1:4318"}, "must be a URL"),
    ],
)
def test_tracing_that_cannot_work_stops_the_start_with_its_cause(env, message, sink, tmp_path):
    without_extra = "import sys; sys.modules['opentelemetry.sdk'] = None; import firelane_cli.__main__"
    env = (
        os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": sink.target().url, "XDG_STATE_HOME": str(tmp_path)} | env
    )
    command = [sys.executable, "-c", without_extra, "up", "--data", str(tmp_path / "data")]
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert message in ended.stderr
    assert "Traceback" not in ended.stderr
