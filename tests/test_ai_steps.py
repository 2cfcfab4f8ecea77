"""The `ai` step, and the organization's limits on models."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agent_rig import add_agent, add_table, answer, fresh, rules, start
from tests.harness import Deployment, eventually
from tests.harness.client import ok
from tests.harness.model_server import use
from tests.harness.people import Person

MOODS = {"name": "text", "mood": {"choice": ["Happy", "Angry"]}}


def on_created(firelane, table, *steps):
    return firelane.add(list(steps), {"record": {"table": table, "on": "created"}})


def create(firelane, table, name):
    return ok(firelane.api.post(f"/tables/{table}/records", json={"fields": {"name": name}}))["id"]


def field(firelane, table, id, name):
    return ok(firelane.api.get(f"/tables/{table}/records/{id}"))["fields"][name]


def usage(firelane):
    return ok(firelane.api.get("/ai/usage"))


def test_an_answer_is_written_to_a_choice_field_only_if_it_is_an_option(firelane, model_server):
    table, _ = add_table(firelane, MOODS)
    script = model_server.script(lambda asked: asked.prompt.removeprefix(script.tag))
    ask = {"ai": {"prompt": script.tag + "{{record.name}}", "save_to": "mood"}}
    name = on_created(firelane, table, ask, {"log": "Said {{ai.answer}}"})
    ids = [create(firelane, table, said) for said in (' "angry".\n', "Not angry {{now}}")]
    runs = [firelane.wait_run(run["id"], "succeeded") for run in firelane.wait_runs(name, 2, timeout=60)]
    assert [field(firelane, table, id, "mood") for id in ids] == ["Angry", None]
    by_log = {run["steps"][-1]["log"][0]: run["steps"][0] for run in runs}
    assert by_log["Said Angry"]["output"]["saved"]
    assert "matches none of its options: Happy, Angry" in by_log["Said Not angry {{now}}"]["log"][0]
    assert "Happy" in script.requests[0].text and not script.requests[0].tools


def test_an_ai_step_reads_tables_only_while_whoever_saved_it_may(firelane, model_server):
    table, name = fresh("table"), fresh("auto")
    other, _ = add_table(firelane, {"name": "text"}, {"name": "Undeclared"})
    script = model_server.script(
        use("find_records", table=table) + use("find_records", table=other),
        lambda asked: " ".join(asked.results),
    )
    with Person(firelane) as saver:
        automation = {
            "trigger": {"webhook": {}},
            "steps": [{"ai": {"prompt": script.tag, "tables": [table]}}],
        }
        saver.apply(
            {
                "project": saver.project,
                "tables": {table: {"fields": MOODS}},
                "automations": {name: automation},
            }
        )
        create(saver, table, "Visible")
        said = answer(firelane.wait_run(saver.fire(name), "succeeded", timeout=60))
        assert "Visible" in said and "Refused" in said and "Undeclared" not in said
    assert "may no longer read" in firelane.wait_run(saver.fire(name), "failed")["error"]
    assert len(script.requests) == 2


def test_limits_stop_fires_across_runners_without_alerts_and_tell_admins_once(firelane, model_server, sink):
    def notices(kind, **facts):
        items = ok(firelane.api.get("/notifications", params={"limit": 1000}))["items"]
        return [one for one in items if one["kind"] == kind and facts.items() <= one.items()]

    def flood(script):
        # A runner that lacks the new secret catches up with the definitions, and so with the rules.
        steps = [{"log": f"{{{{secrets.{firelane.add_secret('word')}}}}}"}, {"ai": {"prompt": script.tag}}]
        name = firelane.add(steps, pause_after_failures=1)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: firelane.fire(name), range(8)))
        runs = firelane.wait_runs(name, 8, timeout=60)
        return name, sorted((run["status"], run["reason"]) for run in runs)

    before, told = usage(firelane), len(notices("ai_limit"))
    script, target = model_server.script("Fine"), sink.target()
    with rules(firelane, ai={"daily_limit": before["conversations_today"] + 3}):
        daily, ends = flood(script)
        assert ends == [("skipped", "ai_daily_limit")] * 5 + [("succeeded", None)] * 3
        early = firelane.add([{"http": {"url": target.url}}, {"ai": {"prompt": script.tag}}])
        assert firelane.wait_run(firelane.fire(early), "skipped")["steps"] == [] and not target.requests
        firelane.wait_run(firelane.fire(firelane.add([{"log": "No model"}])), "succeeded")
    assert usage(firelane)["tokens_this_month"] == before["tokens_this_month"] + 330

    with rules(firelane, ai={"monthly_budget": before["tokens_this_month"] + 330 + 200}):
        monthly, ends = flood(script)
        assert ends == [("skipped", "ai_budget")] * 6 + [("succeeded", None)] * 2
    assert len(script.requests) == 5

    endless = model_server.script(use("read_note", note="none"))
    with rules(firelane, ai={"monthly_budget": usage(firelane)["tokens_this_month"] + 200}):
        agent = add_agent(firelane, endless)
        run = eventually(lambda: firelane.wait_run(start(firelane, agent), "cancelled"))
        assert (run["reason"], len(endless.requests)) == ("ai_budget", 2)

    eventually(lambda: firelane.wait_run(firelane.fire(daily), "succeeded"))
    eventually(lambda: len(notices("ai_limit")) >= told + 3)
    assert len(notices("ai_limit")) == told + 3 and len(script.requests) == 6
    for name in (daily, monthly):
        assert firelane.automation(name)["status"] == "active" and not notices("run_failed", automation=name)


@pytest.mark.only("embedded", "the mode makes no difference to what is installed")
def test_without_the_extras_the_core_runs_and_apply_says_what_to_install(servers, tmp_path):
    extras = ["pydantic_ai", "anthropic", "openai", "mcp", "weasyprint", "pypdfium2"]
    hide = f"import sys; sys.modules.update(dict.fromkeys({extras}))"
    command = [sys.executable, "-c", f"{hide}; from firelane_cli.main import main; main()"]
    with Deployment(tmp_path, command=command) as firelane:
        firelane.wait_run(firelane.fire(firelane.add([{"log": "Hello"}])), "succeeded")
        file = {
            "agents": {"a": {"instructions": "Help"}},
            "workflows": {"w": {"steps": [{"ai": {"prompt": "Hi"}}]}},
            "templates": {"t": {"html": "Hello"}},
        }
        refused = firelane.api.post("/apply", json=file)
        assert refused.status_code == 422
        errors = json.dumps(refused.json()["errors"])
        assert [errors.count(f"pip install 'firelane[{extra}]'") for extra in ("ai", "pdf")] == [2, 1]


if os.environ.get("FIRELANE_TEST_MODEL_URL"):

    @pytest.mark.only("embedded", "the model is what is tried here")
    def test_a_real_local_model_answers_an_ai_step(deploy):
        model = {"FIRELANE_AI_MODEL": os.environ.get("FIRELANE_TEST_MODEL", "local")}
        firelane = deploy(env={**model, "FIRELANE_AI_BASE_URL": os.environ["FIRELANE_TEST_MODEL_URL"]})
        table, _ = add_table(firelane, {"name": "text", "capital": "text"})
        prompt = "What is the capital of {{record.name}}? Answer in one short sentence."
        name = on_created(
            firelane, table, {"ai": {"prompt": prompt, "save_to": "capital", "max_answer_tokens": 300}}
        )
        id = create(firelane, table, "France")
        run = firelane.wait_run(firelane.wait_runs(name, timeout=100)[0]["id"], "succeeded")
        print(run["steps"][0]["output"])
        assert "paris" in answer(run).lower() and field(firelane, table, id, "capital") == answer(run)
        assert usage(firelane)["tokens_this_month"] > 20
