import unicodedata
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from memberships import text
from memberships.backoffice.base.components import url
from memberships.models import Card, Invitation, User
from tests.support.api import Api, ok
from tests.support.factories import hire
from tests.support.forms import Tab
from tests.support.sign_in import code_for, signed_in

CLEAN = "Йолкина-О'Нил Алёна"
UNTIDY = unicodedata.normalize("NFD", "\u202a Йол\xadкина\u2013О'Нил\xa0\u200b Алёна\u202c")


def test_every_edge_stores_the_clean_name(agency, head):
    ok(Api(head).patch("me", {"fullName": UNTIDY}))
    Tab(signed_in(head), url("invite", agency.id)).press(phone="89990001001", full_name=UNTIDY)

    assert User.objects.get(id=head.id).full_name == Invitation.objects.get().full_name == CLEAN


@pytest.mark.parametrize(
    ("typed", "is_found"),
    [
        (UNTIDY, True),
        ("алена, йолкина", True),
        ("Йолкина О’Нил", True),
        ("Йолкина А.", True),
        ("Йолкина Л.", False),
    ],
)
def test_search_finds_a_name_as_a_manager_writes_it(agency, head, typed, is_found):
    hire(agency, full_name=CLEAN)
    assert len(Api(head).results(f"companies/{agency.id}/agents", search=typed)) == is_found


def test_a_code_as_it_is_pasted(sms):
    ok(Api().post("auth/code", {"phone": "+79990001001"}), 202)
    code = code_for(sms, "+79990001001")
    pasted = f"\u200e{code[:3]}\u2011{code[3:]}\xa0"
    assert "access" in ok(
        Api().post("auth/code/confirm", {"phone": "+79990001001", "code": pasted})
    )


def test_a_note_keeps_its_lines_dashes_and_pictures():
    note = "Первое — второе\n\nи \U0001f469\u200d\U0001f4bb"
    assert text.paragraphs(note.replace("\n", "\r\n")) == note


def test_stored_names_are_migrated(agency, agent):
    for model in (User, Card):
        model.objects.update(full_name=UNTIDY)

    import_module("memberships.migrations.0010_clean_names").clean(apps, connection.schema_editor())

    assert {row.full_name for model in (User, Card) for row in model.objects.all()} == {CLEAN}
