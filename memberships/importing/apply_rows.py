"""Turns the rows of an agency's staff list into cards and invitations. No account is changed."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Q

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import Refusal
from memberships.events import Fact, record
from memberships.importing.planning import Planner, Step
from memberships.lib import names
from memberships.models import Card, CardFields, Company, ImportRow, Invitation, User
from memberships.models.imports import NEW, Outcome
from memberships.operations import staff
from memberships.operations.cards import save_fields
from memberships.operations.invite import Invited, invite_many, revoke_all
from memberships.operations.shared import card_life
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.queries.row_matching import Listed, Team
from outbox import db


@operation()
def apply_rows(
    *,
    actor: Actor,
    company_id: UUID,
    rows: Sequence[ImportRow],
    texts_agents: bool = True,
    only_to_invite: bool = False,
    staffed_offices: Collection[str] | None = None,
) -> None:
    """Apply the rows that `comparison` has passed, and set each one's final outcome.

    Each row is planned again under the locks. A bad row does not stop the others, and no membership
    ends. With `only_to_invite`, no card is made. A new office is created closed unless it is among
    `staffed_offices`, those in which the whole list has someone at work.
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
    at, facts = db.now(), list[Fact]()
    offices = OfficeList(company_id, rights, actor.id, staffed=staffed_offices)
    team = Team(rights, company, rows)
    planner = Planner(rights, company, team, only_to_invite=only_to_invite)
    withdrawn, new, cards = [], [], dict[str, Card]()
    for row in rows:
        person = team.find(listed := Listed.of(row))
        step, sent = planner.plan(row, listed, person), person.invitation
        withdrawn += [step.revoked.id] if step.revoked else []
        if step.card and row.outcome == Outcome.FILLED:
            facts += _fill(row, step, company, offices, actor.id, at)
        elif only_to_invite:
            cards |= {row.phone: step.card} if step.card and _is_surely(row, step.card) else {}
        elif row.outcome in (*NEW, Outcome.PAST):
            sent = sent if row.outcome == Outcome.ALREADY_INVITED else None
            if not (sent and sent.reinstates_id):
                new.append(card := _new_card(row, sent, company, offices, at))
                cards |= {row.phone: card} if card.is_unclaimed else {}
        if row.outcome == Outcome.INVITED and not texts_agents:
            row.outcome = Outcome.ADDED
    facts += revoke_all(Invitation.objects.filter(id__in=withdrawn), actor.id, at)
    facts += card_life.store(new, at)
    past = sum(card.listed_until is not None for card in new)
    counts = {audit.Action.CARD_IMPORTED: past, audit.Action.STAFF_IMPORTED: len(new) - past}
    facts += [
        audit.entry(action, at=at, actor_id=actor.id, company_id=company_id, count=count)
        for action, count in counts.items()
        if count
    ]
    inviting = [row for row in rows if row.outcome in (Outcome.INVITED, Outcome.ALREADY_INVITED)]
    if inviting:
        facts += _invite(actor, company_id, inviting, cards, at)
    record(*facts, at=at)


def _fill(
    row: ImportRow, step: Step, company: Company, offices: OfficeList, actor_id: UUID, at: datetime
) -> list[Fact]:
    assert step.card
    locked = queries.one_locked(Card.objects.filter(id=step.card.id))
    locked.start_is_corrected &= "started_on" not in step.news
    try:
        with operation():
            return save_fields(locked, step.news, company, offices, actor_id, at)
    except Refusal as refusal:
        row.refuse(str(refusal))
        return []


def _is_surely(row: ImportRow, card: Card) -> bool:
    """Return whether the row is certainly about this card, so that its invitation is the card's.

    The phone alone is not enough: the personnel number or the name must match too.
    """
    number = names.number_key(row.personnel_number)
    is_same = number and number == names.number_key(card.personnel_number)
    return row.phone == card.phone and bool(
        is_same or names.are_same(row.full_name, card.full_name)
    )


def _new_card(
    row: ImportRow, sent: Invitation | None, company: Company, offices: OfficeList, at: datetime
) -> Card:
    """Return an unsaved card from the row, with any gaps filled from the open invitation."""
    fields: Any = {**(sent.card_fields if sent else {}), **row.fields, "phone": row.phone}
    fields["full_name"] = (
        row.full_name or fields.get("full_name") or (sent and sent.full_name) or ""
    )
    office = offices.named(fields.get("office", ""), at, may_be_closed=row.is_leaver)
    card = card_life.unowned_card(company, fields, office, at)
    card.start_is_unknown, row.matched_id = card.started_on is None, card.id
    return card


def _invite(
    actor: Actor, company_id: UUID, rows: list[ImportRow], cards: dict[str, Card], at: datetime
) -> list[Fact]:
    """Invite the people in these rows, and return the facts to record.

    An invitation that is already open takes the row's values, and is not sent again. `cards` maps a
    phone to the card that its invitation is for.
    """
    outcomes = invite_many(
        actor=actor,
        company_id=company_id,
        people={row.phone: row.full_name for row in rows},
        cards={row.phone: _carried(row, is_on_card=row.phone in cards) for row in rows},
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
    sent_to = {
        phone: each.invitation for phone, each in outcomes.items() if isinstance(each, Invited)
    }
    staff.link([(cards[phone], sent_to[phone]) for phone in cards.keys() & sent_to.keys()])
    return facts


def _carried(row: ImportRow, *, is_on_card: bool) -> CardFields:
    return CardFields(office=row.card.get("office", "")) if is_on_card else row.fields


def _for_invitation(
    row: ImportRow, sent: Invitation, offices: OfficeList, at: datetime
) -> dict[str, Any]:
    """Return the invitation's fields that the row changes, with their new values."""
    card = sent.card | row.card
    office = offices.named(card.pop("office", ""), at)
    wanted = {
        "card": card,
        "office_id": office.id if office else sent.office_id,
        "full_name": row.full_name or sent.full_name,
    }
    return {name: value for name, value in wanted.items() if value != getattr(sent, name)}
