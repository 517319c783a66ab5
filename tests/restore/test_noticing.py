"""No process works on a restored database, and no reader silently misses what was lost."""

import shutil

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.test import Client

from outbox import log
from outbox.models import Installation, Message
from outbox.publisher import Publisher
from outbox.undone import RestoredError
from tests.support.api import Api, ok, refused
from tests.support.factories import dismiss, hire
from tests.support.waiting import until


def readiness():
    answer = Client().get("/readyz")
    return answer.status_code, "recover_after_restore" in answer.text


def test_on_another_database_nothing_works_until_the_move_is_recorded(copy, agency, agent):
    api, life = Api(agent), Installation.objects.get().life
    copy("pin", "backup"), copy("backup", "pin")

    assert readiness() == (503, True)
    assert refused(api.get("access/check?permission=catalog.view")) == (503, "SERVICE_UNAVAILABLE")
    assert Client().get("/admin/login/").status_code == 503

    call_command("recover_after_restore", "--nothing-lost")

    assert readiness() == (200, False)
    assert Installation.objects.get().life == life
    ok(api.get("me"))


def test_a_running_worker_stops_and_none_starts(copy, processes):
    copy("pin", "backup")
    running = processes.start("run_timers")
    until(lambda: "timers started" in running.log.read_text())

    copy("backup", "pin")

    assert running.wait(30) == 1
    assert "recover_after_restore" in running.log.read_text().splitlines()[-1]
    for command in ("publish_outbox", "consume all", "service_credential list"):
        [line] = processes.run(*command.split()).stderr.splitlines()
        assert "recover_after_restore" in line


def test_the_record_disproves_that_nothing_was_lost(any_transport, copy, agency, agent):
    copy("pin", "backup")
    dismiss(agency, agent), Publisher().publish()
    copy("backup", "pin")

    with pytest.raises(CommandError, match="something was lost"):
        call_command("recover_after_restore", "--nothing-lost")
    assert readiness() == (503, True)


def test_the_publisher_notices_a_snapshot_that_lost_an_event(
    any_transport, copy, roll_back_the_disk, agency, agent
):
    (publisher := Publisher()).publish()
    copy("pin", "backup")
    dismiss(agency, agent), publisher.publish()
    roll_back_the_disk()
    assert readiness() == (200, False)

    with pytest.raises(RestoredError):
        Publisher().publish()

    assert readiness() == (503, True)
    call_command("recover_after_restore", "--no-input")
    assert Publisher().publish() > 0
    assert readiness() == (200, False)


def test_a_snapshot_that_lost_nothing_stops_nothing(
    any_transport, copy, roll_back_the_disk, pipeline, agency, agent, settings
):
    pipeline.drain()
    settings.PIN_OUTBOX_RETENTION *= 0
    assert log.prune()
    copy("pin", "backup"), roll_back_the_disk()

    dismiss(agency, agent)

    assert Publisher().publish() > 0
    assert readiness() == (200, False)


@pytest.mark.parametrize("sign", ["the server has restarted", "the reader asks first"])
def test_a_position_of_a_lost_history_is_never_given_out_again(
    copy, roll_back_the_disk, pipeline, agency, agent, operator, sign
):
    api = Api(operator)
    pipeline.drain()
    kept = ok(api.get("events"))["position"]
    copy("pin", "backup")
    dismiss(agency, agent), pipeline.drain()
    lost = ok(api.get("events"))["position"]
    roll_back_the_disk()
    shutil.rmtree(settings.PIN_JOURNAL_DIR)  # It was on that disk, so nothing proves the loss.
    if sign == "the reader asks first":
        assert api.get("events", {"after": lost}).status_code == 410
    else:
        pipeline.publisher = Publisher()

    newcomers = [hire(agency) for _ in range(3)]
    pipeline.drain()

    assert api.get("events", {"after": lost}).status_code == 410
    keys = {event["key"] for event in api.results("events", after=kept)}
    assert keys >= {str(each.id) for each in newcomers}


def test_the_log_is_pruned_across_a_gap(roll_back_the_disk, copy, pipeline, agency, settings):
    pipeline.drain()
    copy("pin", "backup"), roll_back_the_disk()
    pipeline.publisher = Publisher()
    hire(agency), pipeline.drain()
    settings.PIN_OUTBOX_RETENTION *= 0

    log.prune()

    assert Message.objects.count() == 0
    assert log.horizon() == log.head()
