"""Comparing what should be with what is. A missed event, a crash or a restore is put right by
the next pass, so an exit only has to wake it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from consumers.systems import queries, steps
from consumers.systems.models import Account, Draft, Need, System
from consumers.systems.queries import ACTIVE, FORMER
from memberships import audit, jobs
from memberships import queries as identity
from memberships.contracts import NoticeRaised
from memberships.events import Fact, record
from memberships.lib import phones
from outbox import db

OVERDUE_AFTER = DRAFT_LIFETIME = timedelta(days=1)
_MOST_MESSAGES = 5
"""For more people than this at once, an owner gets one message about them all."""


def look_over(company_id: UUID) -> None:
    """The agency's systems must be locked."""
    match(company_id)
    follow_up(company_id)


def match(company_id: UUID) -> None:
    """Link what is surely someone's, suggest the rest, and let accounts follow a rejoin."""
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
        if account.card_id:
            if (latest := people.latest.get(account.card_id, account.card_id)) != account.card_id:
                account.link(latest)
        elif not account.is_decided:
            found = people.find(*_marks(account), account.personnel_number, account.name)
            account.link(found.card_id if found.is_sure else None)
            account.suggested_card_id = None if found.is_sure else found.card_id
        if before != (account.card_id, account.suggested_card_id):
            changed.append(account)
            linked += before[0] != account.card_id
    steps.save(changed)
    if linked:
        about = {"actor_id": None, "subject_id": None, "company_id": company_id}
        audit.write(audit.entry(audit.Action.ACCOUNTS_MATCHED, at=db.now(), **about, count=linked))


def _marks(account: Account) -> tuple[list[str], list[str]]:
    """A login may itself be a phone or an e-mail address."""
    login = account.login
    as_phone = login[:1] in ("+", "7", "8") and phones.normalise_or_none(login)
    return [account.phone, as_phone or ""], [account.email, login if "@" in login else ""]


def follow_up(company_id: UUID) -> None:
    """Open and settle the tasks, and tell whom they concern. A closed agency has nobody to tell."""
    at, systems = db.now(), list(System.objects.filter(company_id=company_id))
    _drop_placeholders(company_id)
    _follow_people(company_id, at)
    _follow_needs(company_id, systems)
    old = Draft.objects.filter(system__in=systems, created_at__lt=at - DRAFT_LIFETIME)
    old.delete()
    if not identity.company(company_id).closed_at:
        owners = queries.owners(systems)
        told = [*_ask_to_close(company_id, owners, at), *_raise_overdue(company_id, at)]
        record(*told, *_ask_to_make(company_id, owners), at=at)


def _drop_placeholders(company_id: UUID) -> None:
    """Those whose people now have a real account in that system."""
    stored = Account.objects.filter(company_id=company_id)
    real = stored.filter(system=OuterRef("system"), card_id=OuterRef("card_id")).exclude(login="")
    stored.filter(ACTIVE, Exists(real), login="", is_erased=False).delete()


def _follow_people(company_id: UUID, at: datetime) -> None:
    """An account that was linked before its person went is asked for with no press. One that was
    closed for an exit or a cut-off that is now undone is to be reopened."""
    linked = queries.with_findings(company_id).exclude(card_id=None)
    linked.filter(~ACTIVE, is_out=True, is_watched=True, asked_at=None).update(asked_at=at)
    back = linked.filter(is_out=False)
    reopened = set(back.exclude(ACTIVE).exclude(asked_at=None).values_list("system", "card_id"))
    Need.objects.bulk_create(
        [Need(system_id=system_id, card_id=card_id) for system_id, card_id in reopened],
        update_conflicts=True,
        unique_fields=["system", "card_id"],
        update_fields=["is_told", "is_settled"],
    )
    behind = back.filter(Q(is_watched=False) & ACTIVE | ~Q(asked_at=None))
    behind.update(is_watched=True, asked_at=None, is_raised=False)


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
    due = queries.with_findings(company_id).filter(FORMER, is_watched=True, asked_at=None)
    by_owner, ids = defaultdict[UUID, Counter[UUID]](Counter), []
    for id_, system_id, card_id in due.values_list("id", "system", "card_id"):
        if owner_id := owners[system_id]:
            by_owner[owner_id][card_id] += 1
            ids.append(id_)
    Account.objects.filter(db.among("id", ids)).update(asked_at=at)
    for owner_id, cards in by_owner.items():
        if len(cards) > _MOST_MESSAGES:
            yield from NoticeRaised.to(
                [owner_id], "ManyAccountsToClose", company_id, count=cards.total()
            )
            continue
        for card_id, count in cards.items():
            yield from NoticeRaised.to(
                [owner_id], "AccountsToClose", company_id, count=count, card_id=card_id
            )


def _raise_overdue(company_id: UUID, at: datetime) -> Iterator[Fact]:
    late = queries.with_findings(company_id).filter(FORMER, asked_at__lte=at - OVERDUE_AFTER)
    if count := late.filter(is_raised=False).update(is_raised=True):
        [heads] = identity.manager_ids([company_id]).values()
        yield from NoticeRaised.to(heads, "AccountsOverdue", company_id, count=count)


def _ask_to_make(company_id: UUID, owners: dict[UUID, UUID | None]) -> Iterator[Fact]:
    untold = dict(queries.open_needs(company_id).filter(is_told=False).values_list("id", "system"))
    Need.objects.filter(id__in=untold).update(is_told=True)
    for owner_id, count in Counter(filter(None, map(owners.get, untold.values()))).items():
        yield from NoticeRaised.to([owner_id], "AccountsToMake", company_id, count=count)


def _run(job: Any) -> None:
    with db.worker_transaction():
        steps.lock(job.company_id)
        look_over(job.company_id)


LOOK_OVER = jobs.Task(_run, timedelta(seconds=30), timedelta(minutes=10), every=timedelta(hours=1))
