import os
import re
import shutil
import subprocess
import sys

import polib
import pytest
from django.utils import translation

from consumers.definition import enabled
from consumers.systems.backoffice.systems import USUAL_ONES
from tests.support.pages import every_page, furnished
from tests.support.pinned_queries import PINNED
from tests.support.processes import ROOT
from tests.support.servers import unavailable
from tests.support.sign_in import signed_in
from tests.support.wording import english_in

CATALOGUE = "pin_identity/locale/ru/LC_MESSAGES/django"


def translations(catalogue):
    return {
        (entry.msgctxt, entry.msgid): entry.msgstr or entry.msgstr_plural for entry in catalogue
    }


@pytest.mark.slow
def test_every_string_in_the_source_is_translated_and_compiled(tmp_path):
    if not shutil.which("xgettext"):
        unavailable("GNU gettext is not installed.")
    for package in ("consumers", "memberships", "pin_identity", "templates"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("locale"))
    (tmp_path / "locale").mkdir()
    extract = [sys.executable, "-m", "django", "makemessages", "-l", "ru"]
    subprocess.run(extract, cwd=tmp_path, check=True, env={"PATH": os.environ["PATH"]})

    in_source = translations(polib.pofile(tmp_path / "locale/ru/LC_MESSAGES/django.po"))
    written = translations(polib.pofile(ROOT / f"{CATALOGUE}.po"))
    assert set(written) == set(in_source)
    assert written == translations(polib.mofile(ROOT / f"{CATALOGUE}.mo"))


def test_no_russian_page_has_an_english_word(pipeline, operator, sms):
    with translation.override("ru"):  # A list is read in its uploader's language.
        world = furnished("Маркер")
    operator.full_name = "Оператор"
    operator.save()
    pipeline.deliver()
    english, opened = set(), set()
    for user in (world.agency.head, operator):
        client = signed_in(user, headers={"Accept-Language": "ru"})
        with translation.override("ru"):
            pages = every_page(world)
        for name, url in pages.items():
            if name != "events":
                page = client.get(url, follow=True)
                english |= english_in(page)
                opened |= {name} if page.status_code == 200 else set()

    assert opened >= PINNED.keys() - {"events"}
    names = {"PIN", "SMS", "QR", "SIM", "CSV", "ODS", "Excel", "English", "UTC", "http", "join"}
    names |= {"CRM", "API", *re.findall("[A-Za-z]+", " ".join(USUAL_ONES))}
    names |= {"SCIM", "user", "crm", "rest", "api"}  # in the vendor's own words
    assert english - names - set(enabled()) == set()
