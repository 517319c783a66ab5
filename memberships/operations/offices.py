"""A manager of the whole agency adds, renames, closes and merges its offices."""

from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from memberships import access, queries
from memberships.access import Actor
from memberships.audit import Action
from memberships.errors import ConcurrencyConflict, PermissionDenied, ValidationFailed
from memberships.events import Fact, posting_snapshot, record
from memberships.models import Card, Invitation, Office, Posting, RoleAssignment
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList, are_one_name, check_open, entry
from memberships.operations.shared.standing import Standing
from memberships.vocabulary import Role
from outbox import db

ONLY_A_HEAD_MERGES = gettext_lazy("Only a head of the agency can merge offices that have heads.")


@operation()
def add_office(*, actor: Actor, company_id: UUID, name: str, is_closed: bool = False) -> Office:
    access.authorise(actor, company_id, access.MANAGE_USERS)
    lock_company(company_id)
    office, at = Office(company_id=company_id, is_closed=is_closed), db.now()
    _name(office, name)
    office.save(force_insert=True)
    record(entry(Action.OFFICE_ADDED, office, actor.id, at), at=at)
    return office


@operation()
def change_office(
    *,
    actor: Actor,
    company_id: UUID,
    office_id: UUID,
    name: str | None = None,
    is_closed: bool | None = None,
) -> Office:
    office, at = lock_office(actor, company_id, office_id), db.now()
    facts: list[Fact] = []
    if name is not None and name != (old_name := office.name):
        _name(office, name)
        _remember(office, old_name)
        _cards(office).update(office_name=name)
        facts.append(entry(Action.OFFICE_RENAMED, office, actor.id, at, oldName=old_name))
    if is_closed is not None and is_closed != office.is_closed:
        if is_closed and (reason := obstacle_to_closing(office)):
            raise ValidationFailed.on("closed", reason)
        office.is_closed = is_closed
        facts.append(
            entry(
                Action.OFFICE_CLOSED if is_closed else Action.OFFICE_REOPENED, office, actor.id, at
            )
        )
    office.save()
    record(*facts, at=at)
    return office


@operation()
def add_office_name(*, actor: Actor, company_id: UUID, office_id: UUID, name: str) -> Office:
    """Add an alias for an office, by which a file or a program can refer to it from now on."""
    office, at = lock_office(actor, company_id, office_id), db.now()
    if other := OfficeList(company_id).find(name):
        raise ValidationFailed(_("The office “%s” exists already.") % other)
    _remember(office, name)
    office.save(update_fields=["former_names"])
    record(entry(Action.OFFICE_NAME_ADDED, office, actor.id, at, oldName=name), at=at)
    return office


def lock_office(actor: Actor, company_id: UUID, office_id: UUID) -> Office:
    """Authorise the actor and return the office. Its agency is locked, which covers the office."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS)
    lock_company(company_id)
    return queries.one(queries.offices(rights).filter(id=office_id))


def obstacle_to_closing(office: Office) -> str | None:
    if _cards(office).filter(listed_until=None).exists():
        return _("People still work in this office. Transfer them first.")
    if _headships(office).exists():
        return _("This office has a head. Change their role first, under Managers.")
    if queries.open_invitations().filter(_naming(office)).exists():
        return _("An invitation to this office awaits an answer. Revoke it first.")
    if office.join_links.exists():
        return _("A join link leads to this office. Revoke it first.")
    if office.join_requests.filter(queries.is_open_request()).exists():
        return _("A request to join this office awaits an answer. Answer it first.")
    return None


@operation()
def merge_offices(*, actor: Actor, company_id: UUID, office_id: UUID, into_id: UUID) -> Office:
    """Merge the office `office_id` into `into_id`, delete it, and return the one that remains.

    Its people, history, heads, invitations and links move. That widens what the heads of both
    offices may do, so if either has a head, only a head of the agency can merge them.
    """
    rights = access.require(actor, company_id, access.MANAGE_USERS)
    people = _people_of(queries.one(queries.offices(rights).filter(id=office_id)))
    rights, users = access.authorise(actor, company_id, access.MANAGE_USERS, people)
    lock_company(company_id)
    gone, at = queries.one(queries.offices(rights).filter(id=office_id)), db.now()
    if (kept := queries.offices(rights).exclude(id=office_id).filter(id=into_id).first()) is None:
        raise ValidationFailed.on("intoId", _("There is no such office."))
    check_open(kept, "intoId")
    if not _people_of(gone) <= users.keys():
        raise ConcurrencyConflict
    if not rights.reach(Role.OFFICE_HEAD) and (is_headed(gone) or is_headed(kept)):
        raise PermissionDenied(ONLY_A_HEAD_MERGES)
    for held in _headships(gone):
        head = Standing.of(users[held.user_id])
        head.set_manager_role(company_id, held.role, {*held.office_ids, kept.id} - {gone.id})
        record(*head.save(at), at=at)
    for sent in Invitation.objects.filter(company=company_id, office_ids__contains=[gone.id]):
        Invitation.objects.filter(id=sent.id).update(
            office_ids=sorted({*sent.office_ids, kept.id} - {gone.id})
        )
    Invitation.objects.filter(office=gone).update(office=kept)
    gone.join_links.update(office=kept)
    gone.join_requests.update(office=kept)
    _cards(gone).update(office=kept, office_name=kept.name)
    Card.objects.filter(latest_office=gone).update(latest_office=kept)
    told = list(gone.postings.filter(card__membership__isnull=False).values_list("id", flat=True))
    gone.postings.update(office=kept, version=F("version") + 1)
    moved = Posting.objects.filter(db.among("id", told)).select_related("card").order_by("since")
    merged = entry(Action.OFFICES_MERGED, kept, actor.id, at, oldName=gone.name)
    record(merged, *map(posting_snapshot, moved), at=at, backfill=True)
    _remember(kept, *gone.former_names, gone.name)
    kept.save(update_fields=["former_names"])
    gone.delete()
    return kept


def is_headed(office: Office) -> bool:
    """Return whether the office has a head, or an open invitation to be its head."""
    invited = queries.open_invitations().filter(
        company=office.company_id, office_ids__contains=[office.id]
    )
    return _headships(office).exists() or invited.exists()


def _name(office: Office, name: str) -> None:
    office.name, office.key = name, Office.key_of(name)
    if not office.key:
        raise ValidationFailed.on("name", _("An office needs a title."))
    for other in Office.objects.filter(company=office.company_id).exclude(id=office.id):
        if are_one_name(other.name, name):
            raise ValidationFailed.on("name", _("The office “%s” exists already.") % other)
        if any(are_one_name(former, name) for former in other.former_names):
            other.former_names = [n for n in other.former_names if not are_one_name(n, name)]
            other.save(update_fields=["former_names"])


def _remember(office: Office, *names: str) -> None:
    others = (name for name in [*office.former_names, *names] if name != office.name)
    office.former_names = list(dict.fromkeys(others))


def _cards(office: Office) -> QuerySet[Card]:
    # Filter by company too, since the index begins with it.
    return Card.objects.filter(company=office.company_id, office=office)


def _headships(office: Office) -> QuerySet[RoleAssignment]:
    return RoleAssignment.objects.filter(
        company=office.company_id, role=Role.OFFICE_HEAD, office_ids__contains=[office.id]
    )


def _naming(office: Office) -> Q:
    return Q(Q(office=office) | Q(office_ids__contains=[office.id]), company=office.company_id)


def _people_of(office: Office) -> set[UUID]:
    posted = office.postings.values_list("card__agent_user", flat=True)
    return {*filter(None, posted), *_headships(office).values_list("user", flat=True)}
