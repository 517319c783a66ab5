"""A copy reaches nobody until its operator says so."""

import pytest
from django.core import mail
from django.core.management import call_command

from memberships.auth import signing, tokens
from outbox import installation
from outbox.models import Installation
from outbox.publisher import Publisher
from tests.support import factories as make
from tests.support.api import Api, refused
from tests.support.jobs import run_due
from tests.support.pipeline import MEMBERSHIPS, read_topics
from tests.support.restore import anew
from tests.support.webhooks import hook, send_all


@pytest.fixture
def become_a_copy(copy):
    original = Installation.objects.get()

    def restore_beside():
        copy("pin", "backup"), copy("backup", "pin")
        call_command("recover_after_restore", "--as-copy")
        assert Installation.objects.get().installation != original.installation

    yield restore_beside
    original.save()
    installation.headers.cache_clear()


def test_it_sends_nothing_that_was_queued_or_falls_due(
    become_a_copy, pipeline, agency, head, agent, sms, program
):
    hook(agency, program)
    make.invited(agency, "+79970000001"), make.schedule(agency, agent), pipeline.drain()
    make.invited(agency, "+79970000002")
    token, keys = tokens.issue(head)["access"], signing.key_set()["keys"]

    become_a_copy()
    make.reach_the_moment(), run_due()
    anew(head), make.invited(agency, "+79970000003")
    pipeline.deliver(), send_all(pipeline)

    assert refused(Api().post("auth/code", {"phone": head.phone}))[0] == 503
    assert sms.requests == []
    assert program.requests == []
    assert mail.outbox == []
    assert make.membership_of(agent, agency).status == "Active"
    assert Api(token=token).get("me").status_code == 401
    assert not [key for key in signing.key_set()["keys"] if key in keys]

    call_command("unmute_copy")
    make.invited(agency, "+79970000004"), pipeline.deliver()

    assert [path for path, _body, _headers in sms.requests] == ["/79970000004"]


def test_it_publishes_nothing_to_the_originals_kafka(kafka, become_a_copy, agency):
    prefix = Installation.objects.get().group_prefix
    make.hire(agency)

    become_a_copy()

    assert Publisher().publish() == 0
    assert read_topics(kafka.address, MEMBERSHIPS) == []
    assert Installation.objects.get().group_prefix != prefix
