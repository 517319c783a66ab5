"""Test data, made by the real operations."""

from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import factory
import msgspec

from consumers.crm import operations as crm
from memberships import events
from memberships.auth import authentication, credentials
from memberships.models import Company, Job, Membership, Resignation, ScheduledTermination, User
from memberships.operations import (
    accounts,
    cards,
    companies,
    invite,
    items,
    join,
    join_links,
    join_requests,
    leave,
    managers,
    offices,
    proofs,
    staff,
    terminate,
)
from memberships.operations.cards import change_card
from memberships.operations.handover import Handover
from memberships.operations.pause import pause_access, resume_access
from memberships.operations.reinstate import reinstate
from memberships.operations.terminate_many import terminate_many
from outbox import db

PASSWORD = "correct horse battery"


class UserFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = User

    # With leading zeros, a test that looks for a phone's digits would find them in sums of money.
    phone = factory.Sequence(lambda n: f"+7998{7_350_000 + n}")
    full_name = factory.Sequence(lambda n: f"Person {n}")
    user_type = "Agent"
    password = PASSWORD
    language = "en"

    @classmethod
    def _create(cls, model_class, **details):
        return accounts.create_user(actor=None, **details)


class OperatorFactory(UserFactory):
    user_type = "Employee"
    is_superuser = True


class AgencyFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Company

    name = factory.Sequence(lambda n: f"Agency {n}")
    head = factory.SubFactory(UserFactory, user_type="Employee")

    @classmethod
    def _create(cls, model_class, head, **details):
        company = companies.create_company(actor=None, head_user_id=head.id, **details)
        company.head = head
        return company


def invited(agency, phone, **details):
    return invite.invite(actor=agency.head, company_id=agency.id, phone=phone, **details).invitation


def hire(agency, user=None, card=None, **details):
    user = user or UserFactory(**details)
    join.become_agent(actor=user, invitation_id=invited(agency, user.phone, card=card).id)
    user.refresh_from_db()
    return user


def employee(agency, **fields):
    """A card with no account."""
    fields = {"full_name": "Счётова Вера", **fields}
    return staff.add_card(actor=agency.head, company_id=agency.id, **fields)


def end_card(agency, card, **details):
    return staff.end_card(actor=agency.head, company_id=agency.id, card_id=card.id, **details)


def sign_in_as(agency, card, user=None):
    """The card is invited, and the owner of its number accepts."""
    sent = staff.invite_card(actor=agency.head, company_id=agency.id, card_id=card.id).invitation
    user = user or UserFactory(phone=card.phone)
    join.become_agent(actor=user, invitation_id=sent.id)
    card.refresh_from_db()
    return user


def office_manager(agency, role="agency_admin"):
    user = UserFactory(user_type="Employee")
    join.accept_invitation(actor=user, invitation_id=invited(agency, user.phone, role=role).id)
    return user


def source_key():
    """The account of a new source key."""
    secret = credentials.issue_credential(name="source", is_source=True)
    return authentication.identify(f"Bearer {secret}")[1]


def promote(agency, user, role="agency_head"):
    managers.appoint_manager(actor=agency.head, company_id=agency.id, user_id=user.id, role=role)


def dismiss(agency, agent, **details):
    return terminate.terminate_membership(
        actor=agency.head, company_id=agency.id, agent_user_id=agent.id, **details
    )


def schedule(agency, agent, **details):
    return dismiss(agency, agent, effective_at=db.now() + timedelta(days=1), **details)


def give_notice(agency, agent, days=14, **details):
    when = db.now() + timedelta(days=days)
    return leave.leave_agency(actor=agent, company_id=agency.id, effective_at=when, **details)


def give_item(agency, agent, name="The office key"):
    ids = {"company_id": agency.id, "membership_id": membership_of(agent, agency).id}
    return items.add_item(actor=agency.head, **ids, name=name)


def configure(agency, **settings):
    companies.change_settings(actor=agency.head, company_id=agency.id, **settings)


def pause(agency, user, **details):
    return pause_access(actor=agency.head, company_id=agency.id, user_id=user.id, **details)


def resume(agency, user):
    resume_access(actor=agency.head, company_id=agency.id, user_id=user.id)


def bring_back(agency, agent):
    offer = reinstate(actor=agency.head, company_id=agency.id, agent_user_id=agent.id)
    return join.accept_invitation(actor=agent, invitation_id=offer.id)


def write_card(agency, agent, **fields):
    card_id = membership_of(agent, agency).card.id
    return change_card(actor=agency.head, company_id=agency.id, card_id=card_id, **fields)


def reach_the_moment(*kinds):
    """Move every pending termination and resignation to now, as if its day had come."""
    now = db.now()
    for kind in kinds or (ScheduledTermination, Resignation):
        reach(kind.objects.filter(status="Pending"), now)
    return now


def reach(schedules, moment):
    Job.objects.filter(target__in=[str(each.id) for each in schedules]).update(run_at=moment)
    schedules.update(effective_at=moment)


def membership_of(user, agency):
    return Membership.objects.filter(agent_user=user, company=agency).latest("joined_at")


def foreign_exit(agent, agency, at):
    """The event that another producer would send, having passed no guard."""
    joined = events.snapshot(membership_of(agent, agency))
    return msgspec.structs.replace(joined, status="Left", left_at=at, effective_at=at, version=2)


def open_deal(agency, agent, title="Flat 12", kind="Deal"):
    return crm.create_process(actor=agent, company_id=agency.id, kind=kind, title=title)


def win_deal(agency, agent, amount="1000.00", title="Flat 7"):
    deal = open_deal(agency, agent, title)
    crm.close_process(actor=agent, seen=deal, outcome="Won", commission=Decimal(amount))
    return deal


def roles_of(user):
    return set(user.roles.values_list("role", "scope", "company"))


def never_told(ended, name="1C"):
    """A line of the exit's receipt, about one of the agency's webhooks that is off."""
    at = db.now()
    return ended.confirmations.create(
        system=f"webhook:{uuid4()}", name=name, is_agencys=True, asked_at=at, never_told_at=at
    )


def add_office(agency, name):
    return offices.add_office(actor=agency.head, company_id=agency.id, name=name)


def office_head(agency, *headed, user=None):
    user = user or UserFactory(user_type="Employee")
    sent = invited(agency, user.phone, role="office_head", office_ids=[each.id for each in headed])
    join.accept_invitation(actor=user, invitation_id=sent.id)
    return user


def transfer(agency, agent, office, by=None):
    ids = {"company_id": agency.id, "agent_user_id": agent.id, "office_id": office and office.id}
    return cards.transfer(actor=by or agency.head, **ids)


def join_link(agency, office=None):
    ids = {"company_id": agency.id, "office_id": office and office.id}
    return join_links.make_link(actor=agency.head, **ids)


def asked(agency, user=None, office=None, **details):
    user = user or UserFactory(**details)
    return join_requests.ask_to_join(actor=user, token=join_link(agency, office).token).request


def proof_of(user, agency=None, **details):
    shows = {"shows": "Current", "company_id": agency.id} if agency else {"shows": "Record"}
    return proofs.make_proof(actor=user, **shows, **details)


def refused_batch(agency, agent=None):
    """A batch of one agent, who stays, since the successor is nobody."""
    return terminate_many(
        actor=agency.head,
        company_id=agency.id,
        card_ids=[membership_of(agent or hire(agency), agency).card.id],
        handover=Handover(uuid4()),
    )
