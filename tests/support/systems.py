"""An agency's other systems, and their accounts."""

from datetime import timedelta

from django.db.models import F

from consumers.systems import queries, upkeep
from consumers.systems.models import Account, Handover, System
from consumers.systems.operations import accounts, checks, systems
from consumers.systems.user_lists import UserList
from memberships.models import Job
from outbox import db
from tests.support.jobs import run_all

HEADER = "Логин;ФИО;Телефон;Активен\n"


def by_head(agency):
    return {"actor": agency.head, "company_id": agency.id}


def add_system(agency, name="CRM", **values):
    return systems.add_system(**by_head(agency), name=name, **values)


def add_account(agency, system, login, card=None):
    ids = {"system_id": system.id, "card_id": card and card.id}
    return accounts.add_account(**by_head(agency), **ids, login=login)


def bring(agency, system, lines, header=HEADER):
    listed = UserList.of((header + lines).encode(), {})
    return checks.check_system(
        **by_head(agency), system_id=system.id, listed=listed, users=listed.users()
    )


def tick(agency, login):
    ids = Account.objects.filter(login=login).values_list("id", flat=True)
    accounts.close_accounts(**by_head(agency), account_ids=list(ids))


def findings(agency):
    return dict(queries.with_findings(agency.id).values_list("login", "finding"))


def settle(pipeline):
    """The events wake the pass, and what it tells is delivered."""
    pipeline.drain()
    run_all("Accounts")
    run_all("SystemCalls")
    pipeline.deliver()


def look_over(agency):
    upkeep.LOOK_OVER.run(Job(company_id=agency.id))


def link(agency):
    """What a message about accounts ends with."""
    return f"http://127.0.0.1/admin/agency/{agency.id}/access/"


def connect(agency, outside, name="CRM", *, closes=True):
    system = add_system(agency, name, **outside.connection, closes=closes)
    run_all("SystemCalls")
    return System.objects.get(id=system.id)


def later(**span):
    """As if that much time had passed, for whatever waits. Then PIN looks again."""
    passed = timedelta(**span)
    for model, names in [
        (System, ["retry_at", "list_at", "leased_until"]),
        (Account, ["next_try_at", "due_at", "read_at"]),
        (Handover, ["run_at"]),
        (Job, ["run_at"]),
    ]:
        model.objects.update(**{name: F(name) - passed for name in names})
    run_all("Accounts")
    run_all("SystemCalls")


def a_handover(agency, card, name="Портал"):
    """One that waits for a choice, in a connected system that has been listed. Nobody is called."""
    given = {"kind": "Bitrix24", "secret": "https://portal.invalid/rest/1/code/", "closes": True}
    system = System.objects.filter(company_id=agency.id, name=name).first()
    system = system or add_system(agency, name, **given)
    tomorrow = db.now() + timedelta(days=1)
    System.objects.filter(id=system.id).update(checked_at=db.now(), list_at=tomorrow, is_held=True)
    account = add_account(agency, system, f"{card.full_name} 3", card)
    Account.objects.filter(id=account.id).update(remote_id="7", is_kept=True)
    return Handover.objects.create(
        account=account, company_id=agency.id, card_id=card.id, remote_id="7", run_at=tomorrow
    )
