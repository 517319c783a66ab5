"""The upkeep job, which brings an agency's accounts and tasks into line with its cards.

Each pass works from the current state, so it repairs the effects of a missed event, a crash or a
restore. An exit only has to wake the job.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, Min, OuterRef, Q, Subquery
from django.db.models.functions import Greatest

from consumers.systems import handovers, queries, steps
from consumers.systems.models import Account, Draft, Need, System, phone_in
from consumers.systems.queries import ACTIVE, DUE, TO_CLOSE, TO_REOPEN, WANTED_CLOSED
from consumers.systems.vocabulary import STOPPING, Fault
from memberships import audit, jobs
from memberships import queries as identity
from memberships.contracts import NoticeRaised
from memberships.events import Fact, record
from outbox import db

OVERDUE_AFTER = DRAFT_LIFETIME = timedelta(days=1)
PATIENCE = timedelta(minutes=10)
"""How long PIN tries to close or reopen an account before that also becomes a task for a person."""
_MOST_MESSAGES = 5
"""The most people that an owner gets separate messages about at once. More are sent as one."""


def look_over(company_id: UUID) -> None:
    """Match accounts to cards, and update the tasks. The agency's systems must be locked."""
    match(company_id)
    follow_up(company_id)


def match(company_id: UUID) -> None:
    """Link accounts to the cards that they surely match, and suggest the less certain matches.

    When someone rejoins, their active accounts move to their latest card.
    """
    cards, changed, linked = identity.agency_cards(company_id), [], 0
    at_work = cards.filter(id=OuterRef("card_id"), listed_until=None)
    stored = Account.objects.filter(company_id=company_id)
    stored.exclude(card_id=None).exclude(Exists(cards.filter(id=OuterRef("card_id")))).update(
        card_id=None
    )
    is_loose = Q(card_id=None, is_ignored=False) | (ACTIVE & ~Q(card_id=None) & ~Exists(at_work))
    if not (loose := list(stored.filter(is_loose))):
        return
    people = identity.People(company_id)
    for account in loose:
        before = account.card_id, account.suggested_card_id
        found = people.find(*_marks(account))
        if account.card_id:
            if (latest := people.latest.get(account.card_id, account.card_id)) != account.card_id:
                account.card_id = latest
            is_passed_on = found.is_sure and found.card_id != latest
            account.suggested_card_id = found.card_id if is_passed_on else None
        elif not account.is_decided:
            account.link(found.card_id if found.is_sure else None)
            account.suggested_card_id = None if found.is_sure else found.card_id
        if before != (account.card_id, account.suggested_card_id):
            changed.append(account)
            linked += before[0] != account.card_id
    steps.save(changed)
    if linked:
        about = {"actor_id": None, "subject_id": None, "company_id": company_id}
        audit.write(audit.entry(audit.Action.ACCOUNTS_MATCHED, at=db.now(), **about, count=linked))


def _marks(account: Account) -> tuple[list[str], list[str], str, str]:
    """Return the phones, e-mail addresses, personnel number and name to match an account by.

    The login is included if it looks like a phone, an e-mail address or a name.
    """
    login = account.login
    emails = [account.email, login if "@" in login else ""]
    name = account.name or (login if " " in login and not phone_in(login) else "")
    return [account.phone, phone_in(login)], emails, account.personnel_number, name


def follow_up(company_id: UUID) -> None:
    """Open and settle the agency's tasks, and notify the people concerned.

    Nobody is notified in a closed agency.
    """
    at, systems = db.now(), list(System.objects.filter(company_id=company_id))
    _drop_placeholders(company_id)
    _follow_connections(company_id, systems, at)
    withdrawn = _follow_people(company_id, at)
    _follow_needs(company_id, systems)
    old = Draft.objects.filter(system__in=systems, created_at__lt=at - DRAFT_LIFETIME)
    old.delete()
    if not identity.company(company_id).closed_at:
        owners = queries.owners(systems)
        told = list(_ask_to_close(company_id, owners, at))
        _raise_overdue(company_id, at)
        told += _to_owners("AccountsToKeep", company_id, owners, withdrawn)
        record(*told, *_ask_to_make(company_id, owners), at=at)


def _drop_placeholders(company_id: UUID) -> None:
    """Delete each placeholder whose person now has a real account in the same system.

    The real account takes over the placeholder's task.
    """
    stored = Account.objects.filter(company_id=company_id)
    same = stored.filter(system=OuterRef("system"), card_id=OuterRef("card_id"))
    replaced = stored.filter(Exists(same.exclude(login="")), login="", is_erased=False)
    for each in replaced:
        real = stored.filter(ACTIVE, system=each.system_id, card_id=each.card_id, is_watched=False)
        real.update(is_watched=True, asked_at=None if each.closed_at else each.asked_at)
        each.delete()


def _follow_connections(company_id: UUID, systems: list[System], at: datetime) -> None:
    if not (connected := [system for system in systems if system.is_connected]):
        return
    listed = queries.with_findings(company_id).exclude(remote_id="")
    is_due = TO_CLOSE | TO_REOPEN
    listed.filter(is_due, due_at=None).update(due_at=at)
    listed.exclude(due_at=None).exclude(is_due).update(due_at=None, is_approved=False)
    # An account that was closed before an exit may have been reopened since PIN last read it.
    last_out = Subquery(queries.shut_out(company_id).values_list(identity.last_out(company_id)))
    stale = listed.alias(last_out=last_out).filter(~ACTIVE, is_unsure=False)
    stale.filter(last_out__gt=Greatest("read_at", "system__checked_at")).update(is_unsure=True)
    half_closed = listed.filter(ACTIVE, refusal=Fault.SESSIONS, is_unsure=False)
    half_closed.exclude(DUE).update(is_unsure=True, refusal="")
    for system in (each for each in connected if each.is_held):
        if not listed.filter(TO_CLOSE, system=system).exists():
            System.objects.filter(id=system.id).update(is_held=False)
    handovers.follow(company_id, at)


def _is_in_hand(at: datetime) -> Q:
    """Return the condition that PIN is still expected to close or reopen an account by itself."""
    return Q(due_at__isnull=False, due_at__gt=at - PATIENCE) & ~Q(system__fault__in=STOPPING)


def _follow_people(company_id: UUID, at: datetime) -> list[UUID]:
    """Update the tasks on linked accounts as their people leave and come back.

    An account that was linked while its person worked here is watched, so its closing is asked for
    at their exit without a manager's request. One that was closed for an exit or a cut-off is to be
    reopened when they are back.

    Return the system id of each account whose closing was asked for and is no longer wanted.
    """
    linked = queries.with_findings(company_id).exclude(card_id=None)
    linked.filter(~ACTIVE, is_out=True, is_watched=True, asked_at=None).update(asked_at=at)
    back = linked.filter(is_out=False, is_pressed=False).exclude(_is_in_hand(at))
    back.exclude(ACTIVE).exclude(called_at=None).exclude(TO_REOPEN).update(called_at=None)
    asked = list(back.exclude(asked_at=None).values_list("system", "card_id", "closed_at"))
    reopened = {(system_id, card_id) for system_id, card_id, closed_at in asked if closed_at}
    latest = identity.People(company_id).latest if reopened else {}
    steps.ask_to_make({(id_, latest.get(card_id, card_id)) for id_, card_id in reopened})
    behind = back.filter(Q(is_watched=False) & ACTIVE | ~Q(asked_at=None))
    behind.update(is_watched=True, asked_at=None, is_raised=False)
    return [system_id for system_id, _card_id, closed_at in asked if not closed_at]


def _follow_needs(company_id: UUID, systems: list[System]) -> None:
    newcomers = identity.agency_cards(company_id).filter(identity.is_of_a_newcomer())
    for system in (each for each in systems if each.usual_since):
        new = newcomers.filter(created_at__gte=system.usual_since)
        new = new.exclude(Exists(system.needs.filter(card_id=OuterRef("id"))))
        Need.objects.bulk_create(
            Need(system=system, card_id=id_) for id_ in new.values_list("id", flat=True)
        )
    made = Account.objects.filter(ACTIVE, system=OuterRef("system"), card_id=OuterRef("card_id"))
    Need.objects.filter(Exists(made), system__in=systems, is_settled=False).update(is_settled=True)


def _ask_to_close(
    company_id: UUID, owners: dict[UUID, UUID | None], at: datetime
) -> Iterator[Fact]:
    due = queries.with_findings(company_id).filter(WANTED_CLOSED, asked_at=None)
    due = due.exclude(_is_in_hand(at))
    by_owner, ids = defaultdict[UUID, Counter[UUID | None]](Counter), []
    for id_, system_id, card_id in due.values_list("id", "system", "card_id"):
        if owner_id := owners[system_id]:
            by_owner[owner_id][card_id] += 1
            ids.append(id_)
    Account.objects.filter(db.among("id", ids)).update(asked_at=at)
    for owner_id, cards in by_owner.items():
        if len(cards) > _MOST_MESSAGES or None in cards:
            yield from NoticeRaised.to(
                [owner_id], "ManyAccountsToClose", company_id, count=cards.total()
            )
            continue
        for card_id, count in cards.items():
            yield from NoticeRaised.to(
                [owner_id], "AccountsToClose", company_id, count=count, card_id=card_id
            )


def _raise_overdue(company_id: UUID, at: datetime) -> None:
    late = queries.with_findings(company_id).filter(WANTED_CLOSED, is_raised=False)
    if count := late.filter(asked_at__lte=at - OVERDUE_AFTER).update(is_raised=True):
        steps.tell_heads(company_id, "AccountsOverdue", count)


def _ask_to_make(company_id: UUID, owners: dict[UUID, UUID | None]) -> Iterator[Fact]:
    untold = dict(queries.open_needs(company_id).filter(is_told=False).values_list("id", "system"))
    Need.objects.filter(id__in=untold).update(is_told=True)
    return _to_owners("AccountsToMake", company_id, owners, untold.values())


def _to_owners(
    kind: str, company_id: UUID, owners: dict[UUID, UUID | None], system_ids: Iterable[UUID]
) -> Iterator[Fact]:
    """Yield a notice for each owner, with the number of times their systems are in `system_ids`."""
    for owner_id, count in Counter(filter(None, map(owners.get, system_ids))).items():
        yield from NoticeRaised.to([owner_id], kind, company_id, count=count)


def _run(job: Any) -> timedelta:
    """Make one pass over the agency's accounts, and return the delay until the next.

    That is an hour, or less if a scheduled exit falls due or `PATIENCE` runs out sooner, since no
    event marks those moments.
    """
    with db.worker_transaction():
        steps.lock(job.company_id)
        at, next_exit = db.now(), identity.next_exit_at(job.company_id)
        look_over(job.company_id)
        steps.wake_connections(job.company_id)
        in_hand = Account.objects.filter(_is_in_hand(at), company_id=job.company_id)
        first_due = in_hand.aggregate(at=Min("due_at"))["at"]
    moments = [at + timedelta(hours=1), next_exit, first_due and first_due + PATIENCE]
    return min(filter(None, moments)) - at


LOOK_OVER = jobs.Task(_run, timedelta(seconds=30), timedelta(minutes=10))
