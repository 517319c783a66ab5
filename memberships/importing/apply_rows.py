"""An agency's own list becomes cards and invitations. It touches nobody's account."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Q

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import Refusal
from memberships.events import Fact, record
from memberships.importing.planning import Planner
from memberships.models import Card, Company, ImportRow, Invitation, User
from memberships.models.imports import Outcome
from memberships.operations.cards import save_fields, write_fields
from memberships.operations.invite import invite_many, revoke_all
from memberships.operations.shared import postings
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.queries.row_matching import Listed, Team
from outbox import db


@operation()
def apply_rows(*, actor: Actor, company_id: UUID, rows: Sequence[ImportRow]) -> None:
    """Carry out rows that `comparison` has passed, and note on each what came of it.

    Each is planned again under the locks. A bad one stops no other, and no membership ends.
    """
    phones = {row.phone for row in rows} - {""}
    theirs = Q(phone__in=phones) | Q(id__in={row.matched_id for row in rows} - {None})
    known = chain(
        User.objects.filter(phone__in=phones).values_list("id", flat=True),
        Card.objects.filter(theirs, company=company_id).values_list("agent_user", flat=True),
    )
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS, known)
    company = lock_company(company_id, shared=True)
    db.lock(f"apply_rows.{company_id}")  # Two imports of one file must not both add its periods.
    at, facts, offices = db.now(), list[Fact](), OfficeList(company_id, rights, actor.id)
    team = Team(rights, company, rows)
    planner, withdrawn = Planner(rights, company, team), []
    for row in rows:
        step = planner.plan(row, listed := Listed.of(row), team.find(listed))
        withdrawn += [step.revoked.id] if step.revoked else []
        if step.card and row.outcome == Outcome.FILLED:
            locked = queries.one_locked(Card.objects.filter(id=step.card.id))
            try:
                facts += save_fields(locked, step.news, company, offices, actor.id, at)
            except Refusal as refusal:
                row.refuse(str(refusal))
    facts += revoke_all(Invitation.objects.filter(id__in=withdrawn), actor.id, at)
    if past := [
        _past_card(row, company, offices, at) for row in rows if row.outcome == Outcome.PAST
    ]:
        count = len(Card.objects.bulk_create(past))
        postings.open_first(past)
        facts.append(
            audit.entry(
                audit.Action.CARD_IMPORTED,
                at=at,
                actor_id=actor.id,
                company_id=company_id,
                count=count,
            )
        )
    inviting = [row for row in rows if row.outcome in (Outcome.INVITED, Outcome.ALREADY_INVITED)]
    if inviting:
        facts += _invite(actor, company_id, inviting, at)
    record(*facts, at=at)


def _past_card(row: ImportRow, company: Company, offices: OfficeList, at: datetime) -> Card:
    card = Card(company=company, phone=row.phone)
    card.put_in(offices.named(row.fields.get("office", ""), at, may_be_closed=True))
    write_fields(card, {**row.fields, "full_name": row.full_name}, company)
    return card


def _invite(actor: Actor, company_id: UUID, rows: list[ImportRow], at: datetime) -> list[Fact]:
    """One that is already pending takes the row's card, and is not sent again."""
    outcomes = invite_many(
        actor=actor,
        company_id=company_id,
        people={row.phone: row.full_name for row in rows},
        cards={row.phone: row.fields for row in rows},
    )
    facts, offices = list[Fact](), OfficeList(company_id, actor_id=actor.id)
    for row in rows:
        if isinstance(outcome := outcomes[row.phone], Refusal):
            row.refuse(str(outcome))
        elif outcome.is_new:
            row.outcome, row.invitation = Outcome.INVITED, outcome.invitation
        elif news := _for_invitation(row, sent := outcome.invitation, offices, at):
            Invitation.objects.filter(id=sent.id).update(**news)
            action = audit.Action.INVITATION_CARD
            facts.append(
                audit.entry(
                    action,
                    at=at,
                    actor_id=actor.id,
                    company_id=company_id,
                    invitationId=sent.id,
                    phone=sent.phone,
                )
            )
    return facts


def _for_invitation(
    row: ImportRow, sent: Invitation, offices: OfficeList, at: datetime
) -> dict[str, Any]:
    """What the row changes in it."""
    card = sent.card | row.card
    office = offices.named(card.pop("office", ""), at)
    wanted = {
        "card": card,
        "office_id": office.id if office else sent.office_id,
        "full_name": row.full_name or sent.full_name,
    }
    return {name: value for name, value in wanted.items() if value != getattr(sent, name)}
