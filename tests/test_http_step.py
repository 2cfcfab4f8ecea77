import json
import urllib.parse

import pytest
import standardwebhooks

from tests.servers import free_port


def run_http(firelane, http, payload=None, **step):
    name = firelane.add([{"http": http, **step}])
    return firelane.wait_run(firelane.fire(name, payload))


def test_a_webhook_becomes_a_request_and_a_readable_run(firelane, sink):
    target = sink.target(body=b'{"balance": 12.50}')
    steps = [
        {
            "id": "ledger",
            "http": {"url": target.url, "json": {"amount": "{{webhook.amount}}", "x": "{{webhook.x}}"}},
        },
        {"log": "Balance {{steps.ledger.json.balance}}, status {{steps.ledger.status}}"},
    ]
    name = firelane.add(steps)
    run = firelane.wait_run(firelane.fire(name, {"amount": 12345678901234567890}), "succeeded")

    assert [request.json for request in target.requests] == [{"amount": 12345678901234567890, "x": None}]
    assert run["automation"] == name
    call, log = run["steps"]
    assert (call["id"], call["status"], call["attempts"]) == ("ledger", "succeeded", 1)
    assert call["duration"] > 0
    assert call["log"] == ["{{webhook.x}} is missing, so it was left empty."]
    assert log["log"] == ["Balance 12.50, status 200"]


def test_a_value_stays_in_the_place_where_its_token_stands(firelane, sink):
    target, value = sink.target(), 'a/b?c=d&e#f "g"\r\nx-evil: 1'
    http = {
        "url": target.url + "/{{webhook.v}}/end?q={{webhook.v}}",
        "query": {"r": "{{webhook.v}}"},
        "headers": {"X-Note": "{{webhook.v}}", "Content-Type": "application/json"},
        "body": '{"quoted": "<{{webhook.v}}>", "bare": {{webhook.v}}}',
    }
    assert run_http(firelane, http, {"v": value})["status"] == "succeeded"

    (request,) = target.requests
    url = urllib.parse.urlsplit(request.path)
    assert [urllib.parse.unquote(part) for part in url.path.split("/")] == ["", value, "end"]
    assert urllib.parse.parse_qs(url.query) == {"q": [value], "r": [value]}
    assert "x-evil" not in request.headers
    assert request.json == {"quoted": f"<{value}>", "bare": value}


@pytest.mark.parametrize(("payload", "cause"), [({}, "{{webhook.id}} is missing"), ({"id": ".."}, "..")])
def test_a_missing_or_climbing_url_part_fails_the_step(firelane, sink, payload, cause):
    target = sink.target()
    run = run_http(firelane, {"url": target.url + "/{{webhook.id}}"}, payload)
    assert (run["status"], target.requests) == ("failed", [])
    assert cause in run["error"]


def test_the_raw_body_is_forwarded_byte_for_byte(firelane, sink):
    target, body = sink.target(), b'\xef\xbb\xbf{ "a" : 1.10,\r\n"b":"\\ud83d\\u0000" }'
    assert run_http(firelane, {"url": target.url, "body": "{{webhook.body}}"}, body)["status"] == "succeeded"
    assert target.requests[0].body == body
    assert target.requests[0].headers["content-type"] == "application/json"


def test_text_that_looks_like_a_token_passes_through_two_steps_unchanged(firelane, sink):
    secret = firelane.add_secret("never-to-be-sent")
    echo, last = sink.target(body=lambda request: request.body), sink.target()
    payload = {"a": "{{secrets." + secret + "}}", "b": "{{ 6*7 }}"}
    authorization = {"Authorization": "Bearer {{secrets." + secret + "}}"}
    name = firelane.add(
        [
            {"id": "echo", "http": {"url": echo.url, "json": "{{webhook}}", "headers": authorization}},
            {
                "http": {
                    "url": last.url,
                    "json": {"a": "{{steps.echo.json.a}}", "b": "is {{steps.echo.json.b}}"},
                }
            },
        ]
    )
    firelane.wait_run(firelane.fire(name, payload), "succeeded")
    assert last.requests[0].json == {"a": payload["a"], "b": "is {{ 6*7 }}"}


def test_a_secret_reaches_the_target_and_neither_history_nor_logs(firelane, sink):
    value = "s3cr3t/with+marks=="
    token = "{{secrets." + firelane.add_secret(value) + "}}"
    target = sink.target(
        status=400, body=lambda request: json.dumps([request.path, request.headers]).encode()
    )
    http = {"url": target.url + "?key=" + token, "headers": {"Authorization": "Bearer " + token}}
    run = firelane.wait_run(firelane.fire(firelane.add([{"log": token}, {"http": http}])), "failed")

    assert target.requests[0].headers["authorization"] == f"Bearer {value}"
    assert run["steps"][0]["log"] == ["[secret]"]
    assert "s3cr3t" not in json.dumps(run) + firelane.logs()


def test_a_missing_secret_fails_the_step_by_name(firelane, sink):
    target = sink.target()
    run = run_http(firelane, {"url": target.url, "headers": {"X-Key": "{{secrets.nowhere}}"}})
    assert (run["status"], target.requests) == ("failed", [])
    assert "secrets.nowhere" in run["error"]


def test_a_request_can_be_signed_as_a_standard_webhook(firelane, sink):
    target, secret = sink.target(), "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
    run_http(firelane, {"url": target.url, "json": {"n": 1}, "sign": firelane.add_secret(secret)})
    (request,) = target.requests
    assert standardwebhooks.Webhook(secret).verify(request.body, request.headers) == {"n": 1}


def test_an_address_outside_the_allowed_ones_is_refused_also_after_a_redirect(firelane, sink):
    other = sink.target().url.replace("127.0.0.1", "127.0.0.2")
    for url in (other, sink.target(status=307, headers={"location": other}).url):
        run = run_http(firelane, {"url": url})
        assert (run["status"], run["steps"][0]["attempts"]) == ("failed", 1)
        assert "FIRELANE_EGRESS_ALLOW" in run["error"]


def test_credentials_do_not_follow_a_redirect_to_another_host(firelane, sink):
    final = sink.target()
    first = sink.target(status=307, headers={"location": final.url.replace("127.0.0.1", "localhost")})
    headers = {"Authorization": "Bearer abc", "X-Api-Key": "def"}
    assert run_http(firelane, {"url": first.url, "headers": headers, "json": 1})["status"] == "succeeded"
    assert headers.keys() <= {name.title() for name in first.requests[0].headers}
    assert not {"authorization", "x-api-key"} & final.requests[0].headers.keys()


def test_an_error_answer_fails_the_step_unless_it_is_expected(firelane, sink):
    target = sink.target(status=404, body=b"no such\x00 customer")
    run = run_http(firelane, {"url": target.url})
    assert (run["status"], len(target.requests)) == ("failed", 1)
    assert "404" in run["error"] and "no such" in run["error"]
    assert run_http(firelane, {"url": target.url, "expect": [404]})["status"] == "succeeded"


def test_an_answer_over_the_cap_fails_the_step(firelane, sink):
    run = run_http(firelane, {"url": sink.target(body=b"x" * 3000).url, "max_response": "2KB"})
    assert run["status"] == "failed"
    assert "2048 bytes" in run["error"]


def test_a_step_that_times_out_is_not_retried_by_default(firelane, sink):
    target = sink.target(delay=5)
    run = run_http(firelane, {"url": target.url}, timeout="300ms")
    assert (run["status"], len(target.requests)) == ("failed", 1)
    assert "timed out" in run["error"]


def test_what_was_not_processed_is_retried_with_the_same_idempotency_key(firelane, sink):
    target = sink.target(script=[503, 429])
    run = run_http(firelane, {"url": target.url}, retry={"backoff": "50ms"})
    assert (run["status"], run["steps"][0]["attempts"]) == ("succeeded", 3)
    assert len({request.headers["idempotency-key"] for request in target.requests}) == 1


def test_retries_end_after_the_last_attempt(firelane):
    run = run_http(firelane, {"url": f"http://127.0.0.1:{free_port()}/"}, retry={"backoff": "20ms"})
    assert (run["status"], run["steps"][0]["attempts"]) == ("failed", 3)
    assert "after 3 attempts" in run["error"]


def test_an_error_answer_is_retried_on_request(firelane, sink):
    target = sink.target(script=[500])
    run = run_http(firelane, {"url": target.url}, retry={"backoff": "20ms", "on": "any_failure"})
    assert (run["status"], len(target.requests)) == ("succeeded", 2)


def test_retry_after_is_obeyed_up_to_the_longest_backoff(firelane, sink):
    target = sink.target(script=[429], headers={"retry-after": "86400"})
    run = run_http(firelane, {"url": target.url}, retry={"backoff": "10ms", "max_backoff": "1s"})
    first, second = target.requests
    assert run["status"] == "succeeded"
    assert second.began - first.began >= 1


def test_later_steps_get_an_answer_whole_although_history_masks_a_secret_in_it(firelane, sink):
    token = "{{secrets." + firelane.add_secret("4711") + "}}"
    answer, last = {"order": "A-147110", "total": 4711}, sink.target()
    first = {"url": sink.target(body=json.dumps(answer).encode()).url, "headers": {"X-Pin": token}}
    name = firelane.add(
        [
            {"id": "first", "http": first},
            {"wait": "10ms"},
            {"http": {"url": last.url, "json": "{{steps.first.json}}"}},
            {"log": "{{steps.first.json.order}}"},
        ]
    )
    run = firelane.wait_run(firelane.fire(name), "succeeded")
    assert last.requests[0].json == answer
    assert run["steps"][0]["output"]["json"] == {"order": "A-1[secret]0", "total": "[secret]"}
    assert run["steps"][3]["log"] == ["A-1[secret]0"]


def test_a_short_secret_is_masked_where_it_stands_alone(firelane, sink):
    token = "{{secrets." + firelane.add_secret("re") + "}}"
    echo = sink.target(body=b'{"said": "pin=re; more here", "pin": "re"}')
    name = firelane.add([{"http": {"url": echo.url, "headers": {"X-Pin": token}}}, {"log": f"Sent {token}"}])
    called, logged = firelane.wait_run(firelane.fire(name), "succeeded")["steps"]
    assert called["output"]["json"] == {"said": "pin=[secret]; more here", "pin": "[secret]"}
    assert logged["log"] == ["Sent [secret]"]
