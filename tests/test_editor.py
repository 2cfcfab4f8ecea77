"""The editor's forms, posted as a browser would. tests/browser has what needs its script."""

import re
import uuid
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firelane_contracts import jsontext, sources
from firelane_contracts.comparisons import OPERATORS
from firelane_contracts.definitions import Definitions
from firelane_contracts.definitions.steps import KINDS
from firelane_contracts.roots import ROOTS_BY_TRIGGER
from tests.editor_forms import Form, send
from tests.harness.client import ok
from tests.harness.people import Person

pytestmark = pytest.mark.only("embedded", because="a form cannot tell which bus is behind it")

ROOT = Path(__file__).parent.parent
AWKWARD = [
    "",
    " ",
    "007",
    "1.10",
    "true",
    "null",
    '"q"',
    "[1]",
    "a, b",
    "a\r\nb",
    "\nx ",
    "{{inputs.a}}",
    "</textarea>&amp;",
]

texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0{"), max_size=6)
numbers = st.integers(-(10**25), 10**25) | st.decimals(-1000, 1000, places=3) | st.just(Decimal("1E+3"))
values = st.recursive(
    texts | numbers | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
operands = {
    "is_empty": st.booleans(),
    "in": st.lists(values, max_size=3),
    "not_in": st.just("{{inputs.list}}"),
}
operands |= dict.fromkeys(("greater_than", "less_than", "at_least", "at_most"), numbers)
comparisons = st.one_of(
    st.fixed_dictionaries({"field": st.just("inputs.a"), name: operands.get(name, values)})
    for name in OPERATORS
)
conditions = st.recursive(
    comparisons,
    lambda inner: (
        st.lists(inner, max_size=2) | st.fixed_dictionaries({"any": st.lists(inner, min_size=1, max_size=2)})
    ),
    max_leaves=4,
)


def mapping(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


requests = st.one_of(
    mapping(
        {"url": st.just("https://example.com/{{run.id}}")},
        method=st.sampled_from(["POST", "get"]),
        query=st.dictionaries(texts, texts, max_size=3),
        expect=st.sampled_from([[], 404, [404, 409]]),
        timeout=st.just("30s"),
        **body,
    )
    for body in (
        {"json": values},
        {"body": texts | st.none()},
        {"form": st.dictionaries(texts, texts, max_size=2)},
    )
)
steps = st.recursive(
    st.one_of(
        mapping({"http": requests}, retry=st.sampled_from([{}, {"attempts": 3}]), at_most_once=st.booleans()),
        mapping({"log": texts | numbers}, id=st.none()),
        mapping({"wait": st.sampled_from(["2 days", {"until": "{{inputs.a}}"}])}),
        mapping({"continue_if": conditions}),
        mapping({"emit": mapping({"event": st.just("a.b")}, data=values)}),
    ),
    lambda inner: mapping(
        {
            "for_each": mapping(
                {"items": st.lists(values, max_size=2), "steps": st.lists(inner, min_size=1, max_size=2)}
            )
        }
    ),
    max_leaves=3,
)
triggers = st.sampled_from(
    [
        {"manual": None},
        {"webhook": {"signature": "native", "items": {}, "rate_limit": None}},
        {"webhook": {"signature": "hmac", "hmac": {"header": "X-Sig", "prefix": "v1 "}}},
        {"schedule": {"cron": "0 9 * * 1-5", "timezone": "UTC", "every": None}},
        {"schedule": {"at": "2090-03-01 09:00:30"}},
    ]
)
automations = mapping(
    {"trigger": triggers, "steps": st.lists(steps, min_size=1, max_size=3)},
    description=texts | st.none(),
    when=conditions,
    inputs=st.dictionaries(texts, values, max_size=3),
    tags=st.sampled_from([[], ["b", "a"]]),
    alerts=st.sampled_from([{}, {"sender_refused": True}]),
)


def fresh():
    return f"edited-{uuid.uuid4().hex[:10]}"


def apply(firelane, name, definition, section="automations"):
    return ok(firelane.api.post("/apply", content=jsontext.dumps({section: {name: definition}})))


def stored(firelane, name, section="automations"):
    return jsontext.loads(firelane.api.get(f"/{section}/{name}/versions").content)["items"][0]


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(automations)
def test_saving_an_untouched_automation_changes_nothing_in_either_view(firelane, automation):
    name = fresh()
    apply(firelane, name, automation)
    before = stored(firelane, name)
    form = Form.at(firelane, f"/automations/{name}/edit")
    yaml = form.press("view yaml")
    assert yaml.values["draft"] == jsontext.dumps(before["definition"]).decode()
    assert (
        jsontext.dumps(sources.read(yaml.values["yaml"].encode(), "").data).decode() == yaml.values["draft"]
    )
    assert form.send("save").status_code == yaml.send("save").status_code == 303
    assert stored(firelane, name) == before


def test_every_definition_in_the_manual_comes_through_the_form_as_it_was(firelane):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    files = [Definitions.model_validate(sources.read(block.encode(), "").data) for block in blocks]
    found = [
        (kind, one)
        for file in files
        for kind in ("automations", "workflows")
        for one in getattr(file, kind).values()
    ]
    assert len(found) > 20
    for section, definition in found:
        written = jsontext.dumps(definition.written()).decode()
        form = Form.at(firelane, f"/{section}/new", definition=written, name=fresh())
        assert form.press("check").values["draft"] == written


def test_every_kind_of_trigger_and_step_has_a_form_that_says_what_is_missing(firelane):
    form = Form.at(firelane, "/automations/new")
    assert form.press("save").errors == {
        "name": "Fill this in.",
        "f.trigger~choice": "Choose one of these.",
        "f.steps": "Add at least one step.",
    }
    for kind in ROOTS_BY_TRIGGER:
        form = form.press("update", {"f.trigger~choice": kind})
        assert isinstance(form.draft["trigger"][kind], dict)
    for kind in KINDS:
        form = form.press(f"add f.steps {kind}")
    assert not form.errors
    errors = form.press("save").errors
    assert {int(id.split(".")[2]) for id in errors if id.startswith("f.steps.")} == set(range(len(KINDS)))


def test_text_where_a_schedule_belongs_is_pointed_out(firelane):
    definition = '{"trigger": {"schedule": []}, "steps": [{"log": "a"}]}'
    form = Form.at(firelane, "/automations/new", definition=definition, name=fresh())
    form.values["zone"] = "UTC"
    form = form.press("save", {"f.trigger.schedule": "daily"})
    assert form.draft["trigger"] == {"schedule": "daily"} and "f.trigger.schedule" in form.errors


def test_nothing_typed_is_lost_to_an_error_a_move_a_change_of_mind_or_the_other_view(firelane):
    name = firelane.add(
        [{"log": "first"}, {"http": {"url": "https://example.com", "json": {}}}], activate=False
    )
    form = Form.at(firelane, f"/automations/{name}/edit").press("add f.steps.1.http.query")
    broken = '{"amount": {{webhook.amount}}}'
    typed = {"f.steps.1.http.json": broken, "f.steps.1.http.query.%00": "nameless"}
    form = form.press("up f.steps.1", typed).press("update", {"f~choice": "workflow"})
    form = form.press("update", {"f~choice": "steps"}).press("view yaml")
    assert form.values["view"] == "form" and form.values["f.steps.0.http.json"] == broken
    assert "not valid JSON" in form.errors["f.steps.0.http.json"]
    assert form.errors["f.steps.0.http.query.%00~name"] == "Give this row a name."

    fixed = {
        "f.steps.0.http.json": '{"z": 1.10, "a": "{{webhook.amount}}"}',
        "f.steps.0.http.query.%00~name": "q",
    }
    form = form.press("remove f.steps.1", fixed).press("undo").press("view yaml")
    commented = "# Mine\n" + form.values["yaml"]
    assert form.press("view form", {"yaml": commented}).press("view yaml").values["yaml"] == commented
    for text, error in [
        (commented.replace("log: first", "log: '{{nothing}}'"), "Line 12"),
        (commented.replace("log:", "lgo:"), 'did you mean "log"'),
        ("trigger:\n\tmanual: {}", "Line 2"),
    ]:
        refused = form.press("save", {"yaml": text})
        assert error in refused.errors["yaml"] and refused.values["yaml"] == text
    stray = form.press("view form", {"yaml": commented + "tag: [a]\n"})
    assert 'did you mean "tags"' in stray.errors["f.tag"]
    assert stray.send("save", {"f.tag": ""}).status_code == 303
    assert jsontext.dumps(stored(firelane, name)["definition"]["steps"]) == (
        b'[{"http":{"url":"https://example.com","query":{"q":"nameless"},'
        b'"json":{"z":1.10,"a":"{{webhook.amount}}"}}},{"log":"first"}]'
    )


def test_a_workflow_is_asked_for_its_inputs_and_a_taken_name_is_not_overwritten(firelane):
    workflow, name = fresh(), fresh()
    inputs = {"team": {"choices": ["sales", "ops"]}, "zip": "text", "most": {"type": "number", "default": 5}}
    apply(firelane, workflow, {"inputs": inputs, "steps": [{"log": "{{inputs.team}}"}]}, "workflows")
    form = Form.at(firelane, "/automations/new?trigger=manual").press("update", {"f~choice": "workflow"})
    form = form.press("save", {"name": name, "f.workflow": workflow})
    assert form.options["f.inputs.team"] == ["", "sales", "ops"]
    assert form.errors.keys() == {"f.inputs.team", "f.inputs.zip"}
    typed = {"f.inputs.team": "ops", "f.inputs.zip": "11122", "f.inputs.most": "2.50"}
    assert form.send("save", typed).status_code == 303
    assert (
        jsontext.dumps(stored(firelane, name)["definition"]["inputs"])
        == b'{"team":"ops","zip":"11122","most":2.50}'
    )
    assert firelane.automation(name)["status"] == "draft"
    assert "taken" in form.press("activate", typed | {"f.inputs.team": "sales"}).errors["name"]

    # A change to its workflow gives the automation a new version, which is no conflict.
    opened = Form.at(firelane, f"/automations/{name}/edit")
    shared = Form.at(firelane, f"/workflows/{workflow}/edit")
    assert name in shared.press("remove f.inputs.zip~name").press("save").errors["f"]
    assert shared.send("save", {"f.steps.0.log": "new"}).status_code == 303
    assert opened.send("save", {"f.description": "Mine"}).status_code == 303
    assert stored(firelane, name)["version"] == 3


def test_a_choice_about_a_conflict_holds_only_for_the_version_that_was_seen(firelane):
    name = firelane.add([{"log": "first"}], activate=False)
    theirs = stored(firelane, name)["definition"]
    form = Form.at(firelane, f"/automations/{name}/edit")
    apply(firelane, name, theirs | {"steps": [{"log": "second"}]})
    form = form.press("save", {"f.steps.0.log": "mine"})
    assert 'value="overwrite 2"' in form.html and 'value="merge 2"' not in form.html
    apply(firelane, name, theirs | {"steps": [{"log": "third"}]})
    form = form.press("overwrite 2")
    assert stored(firelane, name)["definition"]["steps"] == [{"log": "third"}]
    taken = form.press("theirs")
    assert taken.values["f.steps.0.log"] == "third" and "log: mine" in taken.values["mine"]
    assert form.send("overwrite 3").status_code == 303
    assert stored(firelane, name)["definition"]["steps"] == [{"log": "mine"}]
    assert send(firelane, "/automations/new", {"definition": "[1]"}).status_code == 400


def test_a_member_is_offered_what_they_can_reach_and_opens_only_what_they_may_edit(firelane):
    member, hidden, own, shared = (
        Person(firelane),
        fresh(),
        fresh(),
        firelane.add([{"log": "x"}], activate=False),
    )
    private = {"trigger": {"manual": {}}, "workflow": hidden}
    firelane.apply(
        {
            "project": hidden,
            "workflows": {hidden: {"steps": [{"log": "x"}]}},
            "automations": {hidden: private},
        }
    )
    ok(member.api.put(f"/secrets/{own}", json={"value": "a long enough key", "project": member.project}))
    tables, connections = {own: {"fields": {"issue": "url"}}}, {own: {"app": "github", "secret": own}}
    member.apply({"tables": tables, "connections": connections})
    assert send(firelane, f"/automations/{hidden}/edit", token=member.token).status_code == 404
    assert send(firelane, f"/automations/{shared}/edit", token=member.token).status_code == 403

    form = Form.at(firelane, "/automations/new?trigger=record", member.token)
    assert form.options["project"] == [member.project]
    assert hidden not in form.press("update", {"f~choice": "workflow", "project": hidden}).html
    step = "f.steps.0.connector"
    form = form.press(
        "add f.steps connector", {"f.trigger.record.table": own, "f.trigger.record.on": "created"}
    )
    form = form.press("update", {f"{step}.connection": own, f"{step}.save_to": "issue"})
    assert form.options[f"{step}.save_to"] == ["", "issue"]
    form = form.press("save", {f"{step}.action": "create_issue", "name": hidden})
    assert form.errors.keys() == {"name", f"{step}.with.repo", f"{step}.with.title"}
    typed = {f"{step}.with.repo": "acme/app", f"{step}.with.title": "2027", f"{step}.with.labels": "a, b"}
    assert form.press("save", typed | {"name": own, "project": "default"}).errors
    assert form.send("save", typed | {"name": own}).status_code == 303
    arguments = stored(firelane, own)["definition"]["steps"][0]["connector"]["with"]
    assert arguments == {"repo": "acme/app", "title": "2027", "labels": ["a", "b"]}
