"""A webhook that never learnt of an exit keeps it open, until a person says otherwise."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now

from consumers.webhooks import operations as webhooks
from consumers.webhooks.models import Delivery, Endpoint
from memberships.backoffice.base.components import url
from memberships.models import AuditEntry
from memberships.operations import companies
from memberships.operations.closing import close_company
from tests.support.api import Api, ok
from tests.support.exits import period_path
from tests.support.factories import dismiss, hire, membership_of, office_manager, promote
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.pipeline import MEMBERSHIPS
from tests.support.sign_in import signed_in
from tests.support.webhooks import hook, send_all


def state(agency, agent, reader=None):
    receipt = ok(Api(reader or agency.head).get(f"{period_path(agency, agent)}/exit"))
    return receipt["closed"], [each["name"] for each in receipt["systems"] if "neverTold" in each]


def refuse(program, pipeline, status):
    """For three days."""
    program.answer = lambda path, body: (status, {})
    send_all(pipeline)
    owed = Delivery.objects.filter(attempt_at__isnull=False)
    owed.update(attempt_at=Now(), failing_since=Now() - timedelta(days=3, minutes=1))
    send_all(pipeline)
    run_due()


@pytest.mark.parametrize("status", [410, 500])
def test_one_that_is_switched_off_stays_until_a_head_dismisses_it(
    agency, head, agent, program, pipeline, status
):
    admin, (endpoint, _secret) = office_manager(agency), hook(agency, program)
    ended = dismiss(agency, agent)
    refuse(program, pipeline, status)
    endpoint.refresh_from_db()
    assert endpoint.works is False
    assert state(agency, agent) == (False, ["127.0.0.1"])
    assert "Never told: 127.0.0.1." in signed_in(head).get(url("home", agency.id)).text

    address = url("dismiss_line", agency.id, ended.confirmations.get(is_agencys=True).id)
    assert address not in signed_in(admin).get(url("exit", agency.id, ended.id)).text
    assert f"Dismissed by {head.full_name}" in Tab(signed_in(head), address).press()

    assert state(agency, agent) == (True, ["127.0.0.1"])
    assert AuditEntry.objects.get(action="exit.line_dismissed").actor == head


def test_an_event_that_is_given_up_was_never_told(agency, program, pipeline):
    endpoint, _secret = hook(agency, program)
    agent = hire(agency)
    send_all(pipeline)
    type(endpoint).objects.update(succeeded_at=Now() - timedelta(days=4))
    dismiss(agency, agent)
    refuse(program, pipeline, 422)

    endpoint.refresh_from_db()
    assert endpoint.works is True
    assert state(agency, agent) == (False, ["127.0.0.1"])


def test_it_is_told_when_switched_on_and_leaves_when_deleted(agency, head, program, pipeline):
    promote(agency, maker := hire(agency))
    later = hire(agency)
    kept, deleted = (hook(agency, program, path, maker)[0] for path in ("/kept", "/deleted"))
    dismiss(agency, maker)
    run_due()
    dismiss(agency, later)
    send_all(pipeline)
    assert [state(agency, each) for each in (maker, later)] == [(False, ["127.0.0.1"] * 2)] * 2

    webhooks.delete(actor=head, company_id=agency.id, endpoint_id=deleted.id)
    webhooks.switch_on(actor=head, company_id=agency.id, endpoint_id=kept.id)
    send_all(pipeline)

    assert [state(agency, each) for each in (maker, later)] == [(True, [])] * 2


def test_only_an_operator_dismisses_a_line_of_the_platforms(
    agency, head, agent, operator, program, pipeline
):
    details = {"url": f"http://{program.address}/", "wanted": [MEMBERSHIPS], "name": "Listings"}
    webhooks.add(actor=operator, company_id=None, **details)
    lines = dismiss(agency, agent).confirmations
    route = f"{period_path(agency, agent)}/exit/lines/{lines.get(name='Listings').id}/dismiss"
    assert Api(operator).post(route).status_code == 404  # It is still being tried.
    refuse(program, pipeline, 410)
    assert state(agency, agent) == (False, ["The platform"])

    assert Api(head).post(route).status_code == 404
    ok(Api(operator).post(route), 204)

    assert state(agency, agent, operator) == (True, ["Listings"])
    assert membership_of(agent, agency).confirmations.get(name="Listings").dismissed_by == operator


def test_closing_the_agency_dismisses_no_line(agency, agent, operator, program, pipeline):
    hook(agency, program)
    line = dismiss(agency, agent).confirmations.get(is_agencys=True)
    refuse(program, pipeline, 410)

    companies.suspend_company(actor=operator, company_id=agency.id)
    close_company(actor=operator, company_id=agency.id)
    send_all(pipeline)
    run_due()
    assert state(agency, agent, operator) == (False, ["127.0.0.1"])

    ok(Api(operator).post(f"{period_path(agency, agent)}/exit/lines/{line.id}/dismiss"), 204)
    run_due()
    assert not Endpoint.objects.exists()
