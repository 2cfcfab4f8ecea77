"""All that one open editor holds. It travels in the form, so the server keeps nothing between requests."""

from dataclasses import dataclass, field
from typing import Any

from firelane_api.console.editor import building, drafts, texts
from firelane_api.console.editor.controls import Group, Posted
from firelane_api.console.editor.pickers import Pickers, dig
from firelane_api.errors import Refused
from firelane_api.operations.editing import Reach, Subject
from firelane_contracts import jsontext, yaml_values
from firelane_contracts.problems import Problem


@dataclass
class Sheet:
    subject: Subject
    draft: dict[str, Any]
    view: str = "form"
    yaml: str = ""
    sample: str = ""
    tried: bool = False
    """Whether saving has been tried, after which what is still missing is pointed out too."""
    undo: str = ""
    """The draft before the last removal."""
    text: texts.Text | None = None
    unreadable: texts.Unreadable | None = None
    problems: list[Problem] = field(default_factory=list)
    """Each path starts with `name`, `project` or `definition`."""
    warnings: list[str] = field(default_factory=list)

    @property
    def definition(self) -> dict[str, Any]:
        return self.text.definition if self.text else dict(drafts.finished(self.draft)[0])

    @property
    def unfinished(self) -> list[Problem]:
        found = [] if self.view == "yaml" else drafts.finished(self.draft)[1]
        return [Problem(("definition", *path), message) for path, message in found]

    @property
    def packed(self) -> str:
        return jsontext.dumps(self.draft).decode()

    def form(self, reach: Reach) -> Group:
        return building.form_of(self.subject.kind.title(), self.draft, Pickers(reach, self.draft))

    def take_form(self, reach: Reach, posted: Posted) -> None:
        form, had_schedule = self.form(reach), dig(self.draft, "trigger", "schedule")
        read = _mapping(form.read(posted))
        # In the YAML view, conditions belong above the steps even if they were added later.
        self.draft = {
            key: read[key] for key in texts.MODELS[self.subject.kind].model_fields if key in read
        } | read
        if posted.get("do", "").startswith("remove "):
            self.undo = jsontext.dumps(_mapping(form.read({**posted, "do": ""}))).decode()
        schedule = dig(self.draft, "trigger", "schedule")
        if schedule and isinstance(schedule, dict) and not had_schedule and posted.get("zone"):
            schedule.setdefault("timezone", posted["zone"])

    def take_yaml(self) -> None:
        try:
            self.text = texts.read(self.subject.kind, self.yaml)
        except texts.Unreadable as unreadable:
            self.unreadable = unreadable
            return
        if self.text.within and not self.subject.name:
            self.subject = self.subject._replace(name=str(self.text.within[1]))

    def show_as(self, view: str) -> bool:
        """False where the other view could not hold everything that has been typed."""
        if view == self.view:
            return True
        if self.unreadable or any(problem.message != drafts.FILL_IN for problem in self.unfinished):
            return False
        if self.text and jsontext.dumps(self.text.definition) != jsontext.dumps(
            drafts.finished(self.draft)[0]
        ):
            self.draft = texts.spelled_out(self.subject.kind, self.text.definition)
        self.view = view
        self.load(self.draft)
        return True

    def load(self, draft: dict[str, Any]) -> None:
        self.draft, self.text, self.unreadable = draft, None, None
        if self.view == "yaml":
            self.yaml = texts.written(self.subject.kind, self.definition, self.yaml)
            self.take_yaml()


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def unpacked(text: str) -> dict[str, Any]:
    try:
        value = jsontext.loads(text)
    except jsontext.BadJson as error:
        raise Refused(f"The definition cannot be read: {error}.") from None
    if not isinstance(value, dict) or jsontext.deeper_than(value, yaml_values.MAX_DEPTH):
        raise Refused(f"A definition is a JSON object, nested at most {yaml_values.MAX_DEPTH} levels deep.")
    return value
