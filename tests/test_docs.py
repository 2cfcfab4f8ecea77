"""The manual's examples are real, and what it points to exists."""

import re
from pathlib import Path

import pytest

from firelane_contracts import jsontext, sources
from firelane_platform.settings import Settings
from tools import reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_definition_in_the_manual_and_the_examples_can_be_applied(firelane):
    blocks = [
        (page.name, block)
        for page in PAGES
        for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    blocks += [(path.name, path.read_text()) for path in (ROOT / "examples").glob("*.yaml")]
    assert len(blocks) > 15
    for name, block in blocks:
        definitions = sources.read(block.encode(), name).data
        if firelane.embedded and "kafka:" in block:
            continue
        answer = firelane.api.post("/apply?dry_run=true", content=jsontext.dumps(definitions))
        assert answer.status_code == 200, f"{name}: {answer.text}\n{block}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), f"{page.name} links to {file}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_reference_is_the_one_that_the_code_gives():
    assert reference.FILE.read_text().splitlines() == reference.page().splitlines(), "Run scripts/reference"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}


def test_the_settings_table_has_every_variable_and_no_other():
    table = (ROOT / "docs/deployment.md").read_text().partition("## Settings")[2]
    assert set(re.findall(r"^\| `FIRELANE_(\w+)`", table, re.M)) == {
        name.upper() for name in Settings.model_fields
    }


def test_each_test_that_the_guarantees_name_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    files = [path for top in ("tests", "libs", "services") for path in (ROOT / top).rglob("test_*.py")]
    written = {name for path in files for name in re.findall(r"def (test_\w+)", path.read_text())}
    assert len(named) >= 9
    assert named <= written
