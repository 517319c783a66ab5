"""The version is the same wherever it shows, and the manual's links all lead somewhere."""

import re

import pytest
from django.test import Client

from memberships.backoffice.base.components import url
from pin_identity import __version__
from pin_identity.local import programs
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_version_is_the_same_everywhere(processes):
    assert [
        processes.run("--version", DATABASE_URL=None).stdout.strip(),
        Client().get("/api/schema?format=json").json()["info"]["version"],
        re.search(r'image\.version="(.*)"', (ROOT / "Dockerfile").read_text())[1],
        re.search(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1],
    ] == [__version__] * 4


@pytest.mark.slow
def test_actionlint_has_nothing_to_say_against_the_workflow():
    actionlint = programs.from_conda_forge("actionlint 1.*") / "actionlint"
    assert programs.run(actionlint, ROOT / ".github/workflows/ci.yml") == ""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_of_the_manual_leads_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(
    ("language", "heading"), [("en", "Bring in your staff"), ("ru", "Загрузите список сотрудников")]
)
def test_the_back_office_shows_the_guide_in_the_readers_language(office, agency, language, heading):
    office.cookies["django_language"] = language
    assert f'href="{url("guide")}' in office.get(url("home", agency.id)).text
    page = office.get(url("guide")).text
    assert (f">{heading}</h2>" in page, ".md" in page) == (True, False)


def test_the_two_guides_have_the_same_sections():
    english, russian = (ROOT / "docs/managers.md", ROOT / "docs/managers.ru.md")
    assert len(anchors(english)) == len(anchors(russian))
