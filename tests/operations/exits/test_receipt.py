from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db.models import F
from django.db.models.functions import Now

from consumers import integrity, progress
from consumers.definition import enabled
from consumers.webhooks import operations as webhooks
from consumers.webhooks.models import Delivery
from memberships.auth.credentials import issue_credential, revoke_credential
from memberships.backoffice.base.components import url
from memberships.models import Confirmation, Membership
from memberships.operations.handover import Handover
from memberships.operations.import_history import Period, import_history
from outbox import db
from outbox.models import Message
from tests.support.api import Api, ok, refused
from tests.support.exits import period_path
from tests.support.factories import (
    AgencyFactory,
    dismiss,
    give_item,
    give_notice,
    hire,
    membership_of,
    open_deal,
)
from tests.support.gateway import Gateway
from tests.support.jobs import run_due
from tests.support.pipeline import MEMBERSHIPS
from tests.support.sign_in import signed_in
from tests.support.webhooks import send_all

BUNDLED = {"access", "crm", "messenger", "notifications", "rewards", "systems"}


def receipt(agency, agent, reader=None):
    return ok(Api(reader or agency.head).get(f"{period_path(agency, agent)}/exit"))


def awaited(agency, agent, reader=None):
    systems = receipt(agency, agent, reader)["systems"]
    return {each["name"] for each in systems if each["confirmedAt"] is None}


def hook(actor, company_id, server, name, wanted=MEMBERSHIPS):
    address = f"http://{server.address}/"
    return webhooks.add(
        actor=actor, company_id=company_id, url=address, wanted=[wanted], name=name
    )[0]


def five_minutes_pass():
    Confirmation.objects.update(asked_at=F("asked_at") - timedelta(minutes=5))


def unconfirmed(operator):
    lines = Api(operator).get("/metrics").text.splitlines()
    return float(
        next(line for line in lines if line.startswith("pin_exits_unconfirmed")).split()[1]
    )


def test_each_consumer_confirms_by_applying_the_event(
    any_transport, agency, head, agent, operator, pipeline
):
    assert refused(Api(head).get(f"{period_path(agency, agent)}/exit")) == (404, "NOT_FOUND")
    give_notice(agency, agent)
    assert receipt(agency, agent) == {
        "closed": False,
        "systems": [],
        "accounts": [],
        "handovers": [],
        "items": [],
    }
    pipeline.drain()
    dismiss(agency, agent)
    assert awaited(agency, agent, operator) == BUNDLED

    pipeline.drain("crm", "access")
    assert awaited(agency, agent, operator) == BUNDLED - {"crm", "access"}
    assert receipt(agency, agent)["systems"] == [{"name": "The platform", "confirmedAt": None}]

    pipeline.drain()
    last = max(each["confirmedAt"] for each in receipt(agency, agent, operator)["systems"])
    assert receipt(agency, agent) == {
        "closed": True,
        "systems": [{"name": "The platform", "confirmedAt": last}],
        "accounts": [],
        "handovers": [],
        "items": [],
    }


def test_an_earlier_access_event_confirms_nothing(agency, agent, operator, pipeline):
    pipeline.publisher.publish()
    dismiss(agency, agent)
    pipeline.publisher.publish = lambda: None  # The exit's events stay in the outbox.
    pipeline.step()
    assert awaited(agency, agent, operator) == BUNDLED


def test_a_stopped_receiver_keeps_the_exit_open_and_raises_the_metric_until_it_starts(
    agency, agent, operator, program, pipeline
):
    with Gateway() as stopped:
        hook(operator, None, stopped, "Listings")
    dismiss(agency, agent)
    send_all(pipeline)
    assert receipt(agency, agent)["closed"] is False
    assert unconfirmed(operator) == 0

    five_minutes_pass()
    assert awaited(agency, agent, operator) == {"Listings"}
    assert unconfirmed(operator) == 1
    [late] = signed_in(operator).get(url("events")).context["panels"][0].rows
    assert late[1] == agency.name
    assert "Listings" in late[2]

    with Gateway(stopped.port):
        Delivery.objects.update(attempt_at=Now())
        send_all(pipeline)
    assert receipt(agency, agent)["closed"] is True
    assert unconfirmed(operator) == 0


def test_an_agencys_own_webhook_is_shown_by_name_and_pages_nobody(
    agency, head, agent, operator, program, pipeline
):
    other = AgencyFactory()
    own = hook(head, agency.id, program, "1C")
    hook(head, agency.id, program, "Pauses", "pin.identity.membership-pause-changed.v1")
    hook(other.head, other.id, program, "A stranger's")
    program.answer = lambda path, body: (500, {})
    dismiss(agency, agent)
    hook(head, agency.id, program, "Added since")
    send_all(pipeline)
    five_minutes_pass()

    assert [each["name"] for each in receipt(agency, agent)["systems"]] == ["The platform", "1C"]
    assert awaited(agency, agent) == {"1C"}
    assert unconfirmed(operator) == 0
    assert "is open. Not yet confirmed: 1C." in signed_in(head).get(url("home", agency.id)).text

    webhooks.delete(actor=head, company_id=agency.id, endpoint_id=own.id)
    assert receipt(agency, agent)["closed"]


def test_a_service_confirms_by_a_call_if_its_credential_says_so(agency, agent, operator, pipeline):
    printed = StringIO()
    call_command("service_credential", "issue", "Chessboard", "--confirms", stdout=printed)
    service, other = Api(token=printed.getvalue().strip()), issue_credential(name="Other")
    route = f"memberships/{membership_of(agent, agency).id}/exit-confirmations"
    assert service.post(route).status_code == 422
    dismiss(agency, agent)
    late = Api(token=issue_credential(name="Issued since", confirms=True))
    pipeline.drain()

    for stranger in (Api(token=other), Api(operator), Api(agency.head)):
        assert refused(stranger.post(route)) == (403, "PERMISSION_DENIED")
    assert service.post(f"memberships/{agent.id}/exit-confirmations").status_code == 404
    assert service.get(f"companies/{agency.id}/agents").status_code == 403
    ok(late.post(route), 204)
    assert awaited(agency, agent, operator) == {"Chessboard"}

    ok(service.post(route, Idempotency_Key="1"), 204)
    first = receipt(agency, agent, operator)
    ok(service.post(route), 204)
    assert first["closed"] is True
    assert receipt(agency, agent, operator) == first


@pytest.mark.parametrize("gone", ["credential", "webhook", "consumer"])
def test_a_system_that_has_gone_is_released(
    agency, agent, operator, program, pipeline, settings, gone
):
    if gone == "credential":
        issue_credential(name="Gone", confirms=True)
    elif gone == "webhook":
        endpoint = hook(operator, None, program, "Gone")
    dismiss(agency, agent)
    pipeline.drain(*set(enabled()) - {"messenger" * (gone == "consumer")})
    run_due()
    assert not receipt(agency, agent)["closed"]

    if gone == "credential":
        revoke_credential(name="Gone")
    elif gone == "webhook":
        webhooks.delete(actor=operator, company_id=None, endpoint_id=endpoint.id)
    else:
        settings.PIN_CONSUMERS = [each for each in settings.PIN_CONSUMERS if each != "messenger"]
        run_due()

    assert receipt(agency, agent)["closed"] is True
    assert awaited(agency, agent, operator) == set()


def test_a_resync_settles_what_a_consumer_missed(agency, agent, operator):
    dismiss(agency, agent)
    for consumer in enabled().values():
        integrity.resync(consumer)
    systems = receipt(agency, agent, operator)["systems"]
    assert {each["name"] for each in systems if each["confirmedAt"]} == BUNDLED - {"notifications"}
    assert receipt(agency, agent)["closed"]


def test_an_exit_is_open_until_its_last_task_is_closed_and_outlives_its_events(
    agency, head, agent, pipeline, settings
):
    key = give_item(agency, agent)
    dismiss(agency, agent)
    pipeline.drain()
    assert not receipt(agency, agent)["closed"]
    ok(Api(head).patch(f"{period_path(agency, agent)}/items/{key.id}", {"status": "WrittenOff"}))
    kept = receipt(agency, agent)

    settings.PIN_OUTBOX_RETENTION = timedelta()
    progress.advance()
    progress.prune_outbox()

    assert not Message.objects.filter(topic=MEMBERSHIPS).exists()
    assert kept["closed"] is True
    assert receipt(agency, agent) == kept


def test_an_imported_exit_is_closed(agency):
    began, ended = db.now() - timedelta(days=9), db.now() - timedelta(days=1)
    period = Period(1, "+79960000002", "Left", began, ended, "SelfLeave")
    import_history(company_id=agency.id, periods=[period])
    former = Membership.objects.get().agent_user
    assert receipt(agency, former) == {
        "closed": True,
        "systems": [],
        "accounts": [],
        "handovers": [],
        "items": [],
    }


def test_the_exits_page_sorts_them_and_one_exits_page_tells_its_story(agency, head, pipeline):
    coming, still_open, closed = (hire(agency, full_name=name) for name in ("А", "Б", "В"))
    give_notice(agency, coming)
    give_item(agency, still_open, "Ключ")
    open_deal(agency, still_open, "Квартира 5")
    dismiss(agency, still_open, handover=Handover(coming.id), note="Опоздания")
    dismiss(agency, closed)
    pipeline.drain()
    office = signed_in(head)

    panels = office.get(url("exits", agency.id)).context["panels"]
    assert [[row[0].text for row in panel.rows] for panel in panels] == [["А"], ["Б"], ["В"]]
    assert "Things to take back: 1." in panels[1].rows[0][-1]
    for state, name in zip(["coming", "open", "closed"], "АБВ", strict=True):
        rows = office.get(url("exit_list", agency.id, state=state)).context["rows"]
        assert [str(row.title) for row in rows] == [name]

    things, decision, work, systems = office.get(panels[1].rows[0][0].url).context["panels"]
    [[what, who, _decided, _ended, note]] = decision.rows
    assert what == "Termination"
    assert str(who) == head.full_name
    assert note == "Опоздания"
    assert work.rows == [["А", 1, "Deal: Квартира 5"]]
    assert things.rows[0][0] == "Ключ"
    assert systems.rows[0][0] == "The platform"
