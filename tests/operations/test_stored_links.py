"""A copy of the database does not give away a proof or a join link."""

import secrets

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client

from pin_identity import gate
from pin_identity.local import programs
from tests.support.api import Api, ok
from tests.support.factories import UserFactory
from tests.support.forms import Tab
from tests.support.sign_in import at_home


@pytest.fixture
def make_both(agency, head, agent):
    def make():
        link = Api(head).post(f"companies/{agency.id}/join-links", Idempotency_Key="1")
        proof = Api(agent).post("me/proofs", {"shows": "Current"}, Idempotency_Key="1")
        return [ok(link, 201), ok(proof, 201)]

    return make


def statuses(links):
    return [Client().get(each["url"]).status_code for each in links]


def test_a_dump_holds_no_token_and_a_retry_still_gets_it(make_both, postgres):
    links = make_both()
    Tab(at_home(UserFactory()), links[0]["url"]).press()

    dump = programs.run(postgres.bin / "pg_dump", "--data-only", postgres.url)
    dump += str([session.get_decoded() for session in Session.objects.all()])

    assert [each["url"].rstrip("/").rpartition("/")[2] in dump for each in links] == [False] * 2
    assert links[0]["id"] in dump
    assert statuses(links) == [200, 200]
    assert make_both() == links


def test_they_outlast_a_change_of_key_and_end_with_a_lost_one(make_both, agency, head, settings):
    links = make_both()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = (
        secrets.token_hex(32),
        [settings.SECRET_KEY],
    )
    gate.check()
    settings.SECRET_KEY_FALLBACKS = []
    head.refresh_from_db()
    assert Api(head).results(f"companies/{agency.id}/join-links") == links[:1]
    assert statuses(links) == [200, 200]

    settings.SECRET_KEY = secrets.token_hex(32)
    call_command("replace_lost_key", "--no-input")

    assert statuses(links) == [404, 404]
