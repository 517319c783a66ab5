from collections import Counter
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import transaction
from django.db.models.functions import Now

from memberships import retention
from memberships.backoffice.base.components import url
from memberships.errors import InternalError, NotFound, Unavailable, ValidationFailed
from memberships.models import (
    AuditEntry,
    BatchLine,
    HandedWork,
    Job,
    Membership,
    ScheduledTermination,
    TerminationBatch,
)
from memberships.operations import terminate_many as batches
from memberships.operations.handover import Handover
from memberships.operations.pause import pause_access
from memberships.operations.terminate import terminate_membership
from memberships.restore import confirmation
from outbox import db
from tests.support import factories as make
from tests.support.factories import hire, membership_of, open_deal
from tests.support.forms import Tab
from tests.support.jobs import retries_fall_due, run_all, run_next
from tests.support.pages import uploaded

JOB = "Terminations"


@pytest.fixture
def agents(agency, monkeypatch):
    """Three pieces of them."""
    monkeypatch.setattr(batches, "AT_ONCE", 2)
    monkeypatch.setattr("memberships.backoffice.exits.several.AT_ONCE", 2)
    return [hire(agency, full_name=f"Agent {n}") for n in range(5)]


def order(agency, agents, **details):
    ids = [membership_of(agent, agency).card.id for agent in agents]
    details = {"actor": agency.head, **details}
    return batches.terminate_many(company_id=agency.id, card_ids=ids, **details)


def still_here():
    return set(Membership.objects.filter(left_at=None).values_list("agent_user", flat=True))


def test_a_long_batch_goes_piece_by_piece_and_shares_the_work_equally(agency, agents):
    successors = hire(agency), hire(agency)
    for agent in agents[:4]:
        open_deal(agency, agent)
    order(agency, agents, note="Cuts", handover=Handover.among([s.id for s in successors], {}))
    assert len(still_here()) == 7

    run_next(JOB)
    assert len(still_here()) == 5
    run_all(JOB)

    assert still_here() == {each.id for each in successors}
    shares = Counter(HandedWork.objects.values_list("successor", flat=True))
    assert shares == {each.id: 2 for each in successors}
    assert AuditEntry.objects.filter(data__note="Cuts", actor=agency.head).count() == 5
    assert not BatchLine.objects.exclude(note="").exists()
    assert not Job.objects.filter(kind=JOB).exists()


def test_a_successor_among_the_terminated_refuses_the_whole_batch(agency, agents):
    with pytest.raises(ValidationFailed, match="cannot be one of those"):
        order(agency, agents[:2], handover=Handover(agents[1].id))
    assert len(still_here()) == 5


def test_a_batch_takes_no_more_than_its_limit_and_nobody_elses_agents(agency, agents, monkeypatch):
    other = make.AgencyFactory()
    ids = [membership_of(hire(other), other).card.id]
    with pytest.raises(NotFound):
        batches.terminate_many(actor=agency.head, company_id=agency.id, card_ids=ids)
    monkeypatch.setattr(batches, "MOST", 4)
    with pytest.raises(ValidationFailed, match="at most 4"):
        order(agency, agents)


def test_the_rest_is_refused_once_its_manager_is_paused(agency, agents):
    manager = make.office_manager(agency)
    order(agency, agents, actor=manager)
    run_next(JOB)
    pause_access(actor=agency.head, company_id=agency.id, user_id=manager.id)
    run_all(JOB)
    assert still_here() == {agent.id for agent in agents[2:]}
    assert BatchLine.objects.exclude(refusal="").count() == 3


def test_someone_who_left_and_rejoined_meanwhile_stays(agency, agents):
    order(agency, agents)
    make.dismiss(agency, agents[4])
    hire(agency, agents[4])
    run_all(JOB)
    assert still_here() == {agents[4].id}


def test_a_moment_that_passes_while_the_batch_waits_means_now(agency, agents):
    order(agency, agents, effective_at=db.now() + timedelta(hours=1))
    run_next(JOB)
    TerminationBatch.objects.update(effective_at=Now() - timedelta(hours=1))
    run_all(JOB)
    assert ScheduledTermination.objects.count() == 2
    assert still_here() == {agent.id for agent in agents[:2]}


def test_a_restore_stops_a_batch(agency, agents):
    order(agency, agents)
    with transaction.atomic():
        confirmation.end_bearers(db.now())
    run_all(JOB)
    assert len(still_here()) == 5
    assert set(BatchLine.objects.values_list("refusal", flat=True)) == {
        "The data was restored from a backup."
    }


def test_an_old_result_is_forgotten(agency):
    make.refused_batch(agency)
    TerminationBatch.objects.update(expires_at=Now() - timedelta(seconds=1))
    retention.prune()
    assert not TerminationBatch.objects.exists()


def test_posted_ticks_only_open_the_page_and_its_result_names_who_stays(office, agency, agents):
    open_deal(agency, agents[3])
    ids = [str(membership_of(agent, agency).id) for agent in agents]
    address = url("terminate_many", agency.id)

    opened = office.post(address, {"id": ids, "ticks_only": "on", "when": "now"})
    assert "Selected people: 5" in opened.text
    assert all(f'name="id" value="{id_}"' in opened.text for id_ in ids)
    assert not TerminationBatch.objects.exists()

    waiting = office.post(address, {"id": ids, "when": "now"}, follow=True)
    assert "Rows done: 0 of 5." in waiting.text
    run_all(JOB)
    result = Tab(office, waiting.wsgi_request.path).text
    assert "Terminated: 4." in result
    assert "Agent 3" in result
    assert "still has live leads" in result
    home = url("home", agency.id)
    assert "and still work here: 1" in office.get(home).text

    make.dismiss(agency, agents[3], handover=Handover(agency.head.id))
    assert "and still work here" not in office.get(home).text


@pytest.mark.parametrize(
    ("trouble", "told"), [(Unavailable(), Unavailable.title), (KeyError(), InternalError.title)]
)
def test_trouble_with_one_agent_is_retried_and_shown_and_then_passed(
    office, agency, agents, monkeypatch, trouble, told
):
    def terminate(**details):
        if details["agent_user_id"] == agents[1].id:
            raise trouble
        return terminate_membership(**details)

    monkeypatch.setattr(batches, "terminate_membership", terminate)
    batch = order(agency, agents)
    run_all(JOB)
    assert len(still_here()) == 4
    assert "will be tried again" in office.get(url("terminations", agency.id, batch.id)).text

    for _ in range(batches.RETRIES):
        retries_fall_due()
        run_all(JOB)
    assert still_here() == {agents[1].id}
    assert BatchLine.objects.exclude(refusal="").get().refusal == told


def test_a_worker_that_freezes_in_a_batch_would_lose_its_locks(
    agency, agents, monkeypatch, settings
):
    settings.PIN_FROZEN_WORKER_SECONDS, limits = 7, set()
    ask = "SHOW idle_in_transaction_session_timeout"
    monkeypatch.setattr(batches, "_terminate", lambda line: limits.update(db.query(ask)))
    order(agency, agents)
    run_all(JOB)
    assert limits == {("7s",)}


def test_an_imports_preview_follows_a_long_batch(office, agency, agents):
    rows = "".join(f"{each.full_name};{each.phone};Уволен\n" for each in agents)
    draft = uploaded(agency, f"ФИО;Телефон;Статус\n{rows}")
    preview = url("import_preview", agency.id, draft.id)
    Tab(office, url("import_columns", agency.id, draft.id)).press()
    assert "still working here: 5" in office.get(preview).text

    ids = [membership_of(agent, agency).id for agent in agents]
    address = url("import_terminate", agency.id, draft.id)
    assert preview in office.post(address, {"id": ids, "when": "now"}, follow=True).text
    run_all(JOB), run_all("CompareImport")

    assert not still_here()
    assert "still working here" not in office.get(preview).text


def test_too_many_ticks_lead_back_to_the_list(office, agency):
    ticks = {"id": [uuid4() for _ in range(101)], "ticks_only": "on"}
    answer = office.post(url("transfer", agency.id), ticks, follow=True)
    assert answer.wsgi_request.path == url("team", agency.id)
    assert "Tick at most 100 rows" in answer.text
