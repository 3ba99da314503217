"""What the docs point to is there."""

import re

import pytest

from scenes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_each_threat_names_tests_that_exist():
    tests = "".join(path.read_text() for path in (ROOT / "tests").glob("test_*.py"))
    table = (ROOT / "docs/security.md").read_text().partition("|---|---|---|\n")[2].partition("\n\n")[0]
    for row in table.splitlines():
        names = re.findall(r"`(\w+)`", row.split("|")[-2])
        assert names or "**Not stopped.**" in row, row
        assert [name for name in names if not re.search(rf"^(def )?{name}\b", tests, re.MULTILINE)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
