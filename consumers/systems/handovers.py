"""The rules for when a handover of clients begins, waits, ends and is undone.

The calls to the CRM are in `moving`.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery

from consumers.systems import queries, steps
from consumers.systems.connectors import CONNECTORS
from consumers.systems.connectors.base import CallError, Crm, RefusedError
from consumers.systems.models import Account, Handover, Move, Stage, State, System
from consumers.systems.queries import ACTIVE, STILL_THEIRS
from consumers.systems.vocabulary import Fault
from memberships import access
from memberships import queries as identity
from memberships.audit import Action
from memberships.contracts import NoticeRaised
from memberships.events import record
from memberships.ports.accounts import HandedClients
from outbox import db

WAIT_FOR_A_CHOICE = timedelta(days=1)
_READ_LATELY = timedelta(minutes=10)
KINDS = [kind for kind, connector in CONNECTORS.items() if issubclass(connector, Crm)]
UNSETTLED = Q(stage__in=[Stage.MOVING, Stage.RETURNING])
UNSENT = Q(state__in=[State.PLANNED, State.FAILED])


def ready(system: System) -> QuerySet[Handover]:
    """Return the system's handovers that may move or give back clients.

    Clients move once the leaver's account is confirmed closed, and come back once it is open again.
    The card is checked too, so that no batch is sent for an exit that has just been undone.
    """
    company_id, at_work = system.company_id, Exists(queries.open_card(system.company_id))
    is_out = Exists(queries.shut_out(company_id))
    may_move = Q(is_out, ~at_work, stage=Stage.MOVING, account__confirmed_at__isnull=False)
    may_return = Q(~is_out, at_work, stage=Stage.RETURNING, account__closed_at=None)
    accounts = system.accounts.filter(STILL_THEIRS)
    theirs = Handover.objects.filter(account__in=accounts, account__card_id=F("card_id"))
    return theirs.filter(may_move | may_return, is_stopped=False).exclude(remote_id="")


def follow(company_id: UUID, at: datetime) -> None:
    """Open a handover for each new exit, and reverse or end those whose people have come back."""
    stored, at_work = Handover.objects.filter(company_id=company_id), queries.open_card(company_id)
    undone = stored.filter(Exists(at_work), stage__in=[Stage.MOVING, Stage.DONE])
    for handover in undone:
        handover.moves.filter(UNSENT).delete()
        has_moved = handover.remote_id and handover.moves.update(tries=0)
        handover.stage = Stage.RETURNING if has_moved else Stage.RETURNED
        handover.run_at, handover.is_stopped, handover.fault = at, False, ""
        handover.save()
    is_theirs = Q(account__card_id__isnull=False, account__card_id=F("card_id"))
    is_out = Exists(queries.shut_out(company_id))
    for handover in stored.filter(is_theirs, is_out, ~Exists(at_work), stage=Stage.RETURNING):
        _begin_again(handover, at)
    goes_on = Q(is_out, stage=Stage.MOVING)
    goes_on |= Q(Exists(at_work), stage=Stage.RETURNING)
    for handover in stored.filter(UNSETTLED).exclude(is_theirs & goes_on):
        end(handover)
    for handover in stored.filter(fault=Fault.NO_ACCOUNT, stage=Stage.MOVING):
        waiting = set(
            handover.moves.filter(state=State.PLANNED).values_list("successor_id", flat=True)
        )
        if accounts_of(handover, waiting) or waiting - set(successors(handover)):
            stored.filter(id=handover.id).update(run_at=at, fault="")
    _open(company_id, at)


def _begin_again(handover: Handover, at: datetime) -> None:
    """Restart a handover whose person left again before all their clients were given back.

    Records that were not given back still count towards their successors' shares.
    """
    handover.moves.filter(state=State.RETURNED).delete()
    handover.moves.update(tries=0)
    handover.stage, handover.is_stopped = Stage.MOVING, False
    card = identity.agency_cards(handover.company_id).get(id=handover.card_id)
    begin(handover, card.successor_ids, at)


def begin(handover: Handover, successor_ids: list[str], at: datetime) -> None:
    """Start the handover. With no successors, tell the managers and wait a day for their choice."""
    handover.successor_ids, handover.fault = successor_ids, ""
    handover.run_at = at if successor_ids else at + WAIT_FOR_A_CHOICE
    handover.save()
    if not successor_ids:
        _tell_managers(handover, "ClientsWaiting")


def _open(company_id: UUID, at: datetime) -> None:
    """Open a handover for each leaver's account in a connected CRM that does not have one yet.

    Someone who left before the system's `closes_since` gets one only if PIN is to close their
    account.
    """
    ended = queries.shut_out(company_id).exclude(listed_until=None)
    begun = Handover.objects.filter(account=OuterRef("id"), card_id=OuterRef("card_id"))
    found = (
        Account.objects.filter(STILL_THEIRS, company_id=company_id, system__kind__in=KINDS)
        .exclude(system__closes_since=None)
        .exclude(Exists(begun.exclude(stage=Stage.RETURNED)))
        .alias(left_at=Subquery(ended.values("listed_until")))
        .filter(
            Exists(ended),
            Q(ACTIVE, is_watched=True)
            | Q(called_at__isnull=False)
            | Q(~ACTIVE, left_at__gte=F("system__closes_since")),
        )
    )
    accounts = list(found)
    cards = identity.agency_cards(company_id).in_bulk({each.card_id for each in accounts})
    for account in accounts:
        card = cards[account.card_id]
        ids = {"company_id": company_id, "card_id": card.id, "remote_id": account.remote_id}
        begin(Handover(account=account, **ids), card.successor_ids, at)


def successors(handover: Handover) -> list[UUID]:
    """Return the named successors who still work here, or the fallback if none is named."""
    if named := list(map(UUID, handover.successor_ids)):
        working = access.seats(handover.company_id, set(named), at=db.now())
        return [id_ for id_ in named if id_ in working]
    card = identity.agency_cards(handover.company_id).get(id=handover.card_id)
    return list(filter(None, [identity.standing_successor_of(card)]))


def unread_accounts(handover: Handover) -> QuerySet[Account]:
    """Return the leaver's and the successors' accounts that must be read before clients move.

    They may have changed hands since the last list. Each must have been read both within
    `_READ_LATELY` and since the handover fell due.
    """
    cards = identity.open_cards_of(handover.company_id, successors(handover)).values()
    involved = Account.objects.filter(
        Q(id=handover.account_id) | Q(ACTIVE, card_id__in=cards),
        system__accounts=handover.account_id,
    )
    since = max(handover.run_at, db.now() - _READ_LATELY)
    return involved.exclude(remote_id="").exclude(read_at__gte=since)


def next_in(system: System) -> Handover | None:
    """Return the next ready handover, skipping any that is waiting for an account to be read."""
    for handover in ready(system).order_by("run_at"):
        if not unread_accounts(handover).filter(is_unsure=True).exists():
            return handover
    return None


def accounts_of(handover: Handover, user_ids: Collection[UUID]) -> dict[UUID, str]:
    """Return the remote id of each user's active account in the handover's system, by user id."""
    cards = identity.open_cards_of(handover.company_id, user_ids)
    theirs = Account.objects.filter(ACTIVE, system__accounts=handover.account_id)
    listed = theirs.filter(STILL_THEIRS, card_id__in=cards.values()).order_by("-login")
    by_card = dict(listed.values_list("card_id", "remote_id"))
    return {user_id: by_card[card_id] for user_id, card_id in cards.items() if card_id in by_card}


def wait_for_accounts(handover: Handover, user_ids: Collection[UUID]) -> None:
    """Put the handover off for an hour, because these successors have no account in the CRM.

    The first time, ask the system's owner to create the accounts, and tell the managers.
    """
    if handover.fault != Fault.NO_ACCOUNT:
        cards = identity.open_cards_of(handover.company_id, user_ids).values()
        steps.ask_to_make({(handover.account.system_id, card_id) for card_id in cards})
        _tell_managers(handover, "ClientsStuck")
    handover.fault, handover.run_at = Fault.NO_ACCOUNT, db.now() + timedelta(hours=1)
    handover.save()


def put_off(handover_id: UUID, error: CallError, until: datetime) -> None:
    for handover in Handover.objects.filter(UNSETTLED, id=handover_id):
        if isinstance(error, RefusedError) or error.fault == Fault.TOO_MANY:
            halt(handover, error.fault)
        else:
            handover.fault, handover.run_at = error.fault, until
            handover.save()


def halt(handover: Handover, fault: Fault) -> None:
    """Stop the handover until a manager resumes or ends it, and tell the managers."""
    handover.is_stopped, handover.fault = True, fault
    handover.save()
    _tell_managers(handover, "ClientsStuck")


def end(handover: Handover) -> None:
    """End the handover where it is, dropping the moves that have not been made.

    Unless the clients were being given back, tell each successor how many records they received.
    """
    is_back = handover.stage == Stage.RETURNING
    handover.moves.filter(UNSENT).delete()
    handover.stage = Stage.RETURNED if is_back else Stage.DONE
    handover.is_stopped, handover.fault = False, ""
    handover.save()
    done = handover.moves.filter(state=State.RETURNED if is_back else State.MOVED)
    counts = dict(done.values_list("successor_id").annotate(Count("id")))
    about = {"cardId": handover.card_id, "count": sum(counts.values())}
    action = Action.CLIENTS_RETURNED if is_back else Action.CLIENTS_MOVED
    steps.log(action, None, (handover.account.system, about))
    for successor_id, count in () if is_back else counts.items():
        told = NoticeRaised.to(
            [successor_id],
            "ClientsHandedOver",
            handover.company_id,
            count=count,
            card_id=handover.card_id,
        )
        record(*told, at=db.now())


def counted(found: QuerySet[Handover]) -> list[HandedClients]:
    listed = list(found.select_related("account__system").order_by("created_at", "id"))
    counts = defaultdict[UUID, dict[str, int]](lambda: defaultdict(int))
    moved = Move.objects.filter(handover__in=listed).exclude(UNSENT | Q(state=State.SENT))
    for id_, kind, state, count in moved.values_list("handover", "kind", "state").annotate(
        Count("id")
    ):
        counts[id_][kind] += count
        counts[id_]["given_back"] += count * (state == State.RETURNED)
    return [
        HandedClients(h.id, h.card_id, h.account.system.name, h.is_settled, **counts[h.id])
        for h in listed
    ]


def _tell_managers(handover: Handover, kind: str) -> None:
    card = identity.agency_cards(handover.company_id).get(id=handover.card_id)
    told = NoticeRaised.to(identity.managers_of_card(card), kind, card.company_id, card_id=card.id)
    record(*told, at=db.now())
