"""The second record where there is no Kafka."""

import json
import os
import shutil
from datetime import timedelta

import pytest
from django.conf import settings

from memberships.auth import credentials, passwords
from memberships.operations import accounts
from outbox import db, journal, log
from outbox.models import Message
from outbox.publisher import Publisher
from tests.support import factories as make
from tests.support.api import Api
from tests.support.metrics import scrape
from tests.support.races import race
from tests.support.restore import recover


def files():
    return sorted(settings.PIN_JOURNAL_DIR.iterdir())


def journalled():
    lines = [json.loads(text) for file in files() for text in file.read_text().splitlines()]
    return {line["event"]["id"] for line in lines if "event" in line}


def published():
    return {str(id_) for id_ in Message.objects.values_list("message_id", flat=True)}


@pytest.fixture
def alerts(operator):
    def read():
        metrics = scrape(Api(operator))
        return metrics["pin_record_lag_events",] > 0, bool(metrics["pin_record_lost",])

    return read


def test_each_batch_is_on_the_disk_before_any_reader_sees_it(agency, monkeypatch):
    (publisher := Publisher()).publish()
    make.hire(agency)
    seen, flush = [], os.fsync

    def count_and_flush(descriptor):
        db.apart(lambda: seen.append(Message.objects.filter(position=None).count()))
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", count_and_flush)

    assert seen == [publisher.publish()] != [0]
    assert journalled() == published()


def test_it_holds_no_personal_data(agency, operator):
    agent = make.hire(agency, full_name="Zoya Kosova", card={"note": "Owes rent"})
    accounts.change_phone(actor=operator, user_id=agent.id, phone="+79975556677")
    passwords.set_password(actor=agency.head, password="a telling password")
    source = Api(token=credentials.issue_credential(name="source", is_source=True))
    person = {"phone": "+79974443322", "fullName": "Ida Ives", "externalId": "ida@example.com"}
    assert source.post("users", person | {"type": "Agent"}).status_code == 201
    agent.refresh_from_db()
    make.pause(agency, agent, note="Suspected"), make.dismiss(agency, agent)
    Publisher().publish()

    text = "".join(file.read_text() for file in files())
    marks = "Zoya|Owes rent|9975556677|9974443322|Ida Ives|ida@|Suspected|Person |7998735"
    assert journalled() == published()
    assert [mark for mark in marks.split("|") if mark in text] == []


def test_one_that_cannot_be_written_stops_no_exit_and_is_filled_in_later(
    pipeline, agency, agent, alerts, settings, tmp_path
):
    pipeline.drain()
    folder, settings.PIN_OUTBOX_RETENTION = settings.PIN_JOURNAL_DIR, timedelta(0)
    folder.rename(tmp_path / "unmounted"), folder.touch()

    make.dismiss(agency, agent), pipeline.drain()
    owed = published()
    log.prune()

    assert make.membership_of(agent, agency).confirmations.filter(confirmed_at=None).count() == 0
    assert alerts()[0] is True
    assert published() == owed

    folder.unlink(), (tmp_path / "unmounted").rename(folder)
    pipeline.publisher.publish()

    assert alerts()[0] is False
    assert journalled() == owed
    assert log.prune()


def test_one_that_has_vanished_raises_an_alert_and_is_written_again(pipeline, agency, alerts):
    pipeline.drain()
    assert alerts() == (False, False)
    shutil.rmtree(settings.PIN_JOURNAL_DIR)

    pipeline.publisher.watch(), pipeline.publisher.publish()

    assert alerts() == (False, True)
    assert journalled() == published()


def test_a_torn_last_line_is_passed_over(copy, agency, capsys):
    first, second = make.hire(agency), make.hire(agency)
    Publisher().publish(), copy("pin", "backup")
    make.dismiss(agency, first), Publisher().publish()
    with files()[-1].open("ab") as file:
        file.write('{"after":90,"position":91,"event":{"topic":"пин'.encode()[:-1])
    make.dismiss(agency, second), Publisher().publish()
    copy("backup", "pin")

    recover()

    assert [make.membership_of(each, agency).status for each in (first, second)] == ["Left"] * 2
    assert "incomplete" not in capsys.readouterr().out


def test_a_missing_stretch_is_named_and_is_done_again_once_found(copy, agency, capsys, tmp_path):
    unknown, known = make.hire(agency), make.hire(agency)
    Publisher().publish(), copy("pin", "backup")
    start = log.head()
    make.dismiss(agency, unknown), Publisher().publish()
    missing, end = files()[-1], log.head()
    make.dismiss(agency, known), Publisher().publish()
    missing.rename(tmp_path / "found"), copy("backup", "pin")

    recover()

    assert f"lacks the positions from {start + 1} to {end}." in capsys.readouterr().out
    assert [make.membership_of(u, agency).status for u in (unknown, known)] == ["Active", "Left"]

    (tmp_path / "found").rename(missing), recover()

    assert make.membership_of(unknown, agency).status == "Left"
    assert str(known.id) not in capsys.readouterr().out


def test_several_publishers_share_one_folder_and_leave_no_gap(copy, agency):
    publishers = [Publisher(batch_size=3) for _ in range(2)]
    publishers[0].publish(), copy("pin", "backup")
    for _ in range(5):
        make.hire(agency)
    while Message.objects.filter(position=None).exists():
        race(*(each.publish for each in publishers))
    everything = published()
    copy("backup", "pin")

    assert journalled() == everything
    assert journal.Journal().read(quickly=False).gaps == []


def test_files_are_kept_for_the_recovery_days(agency):
    for _ in range(3):
        make.hire(agency), Publisher().publish()
    old, young, last = files()
    for file, days in ((old, 36), (young, 34)):
        os.utime(file, (0, (db.now() - timedelta(days=days)).timestamp()))

    make.hire(agency), Publisher().publish()

    assert files()[:-1] == [young, last]
