"""An agency's other systems, and their accounts."""

from consumers.systems import queries, upkeep
from consumers.systems.models import Account
from consumers.systems.operations import accounts, checks, systems
from consumers.systems.user_lists import UserList
from memberships.models import Job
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
    pipeline.deliver()


def look_over(agency):
    upkeep.LOOK_OVER.run(Job(company_id=agency.id))


def link(agency):
    """What a message about accounts ends with."""
    return f"http://127.0.0.1/admin/agency/{agency.id}/access/"
