from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from consumers.crm.models import (
    Participant,
    ParticipantRole,
    Process,
    ProcessStatus,
    ReportedDeal,
    Task,
)
from memberships import access
from memberships import queries as identity
from memberships.errors import NotFound
from memberships.ports import Seat
from memberships.schema import folded
from memberships.vocabulary import ProcessKind
from outbox import db


def seat_of(actor: access.Actor, company_id: UUID) -> Seat:
    """Return the actor's seat in the agency, or raise NotFound.

    Identity is asked on every request, so an exit hides the agency before any consumer runs.
    """
    if seat := access.seats(company_id, [actor.id], at=db.now()).get(actor.id):
        return seat
    raise NotFound


def participations(seat: Seat) -> QuerySet[Participant]:
    return Participant.objects.filter(_held_from(seat), agent_user_id=seat.user_id, removed_at=None)


def involving(seat: Seat) -> Q:
    """Return a filter for the processes that someone takes part in, or has an open task in."""
    tasks = open_tasks().filter(_held_from(seat), assignee_user_id=seat.user_id)
    here = {"process": OuterRef("pk")}
    return Q(Exists(participations(seat).filter(**here))) | Q(Exists(tasks.filter(**here)))


def visible(actor: access.Actor, company_id: UUID, kind: str) -> QuerySet[Process]:
    if access.VIEW_USERS in (rights := access.rights_of(actor, company_id)):
        return processes(rights).filter(kind=kind)
    seen = involving(seat_of(actor, company_id))
    own = Process.objects.filter(
        seen | _executed_in(rights) if rights.office_ids else seen, kind=kind
    )
    return _as_rows(own.filter(origin_agency_company_id=company_id), company_id)


def _held_from(seat: Seat) -> Q:
    """Return a filter for rows that are held under the seat's membership, or under none.

    Rows of an earlier membership are left out, since their clean-up may still be pending.
    """
    return Q(membership_id=seat.membership_id) | Q(membership_id=None)


def executor_roles() -> QuerySet[Participant]:
    """The Executor of each process, closed ones too."""
    return Participant.objects.filter(role=ParticipantRole.EXECUTOR, removed_at=None)


def executors() -> QuerySet[Participant]:
    """The Executor of each active process."""
    return executor_roles().filter(process__status=ProcessStatus.ACTIVE)


def live_work(user_id: UUID, company_id: UUID) -> QuerySet[Process]:
    """Return the agency's active processes of which the user is the Executor.

    It takes two queries, since with stale statistics a join reads all the agency's work for each
    row.
    """
    ids = executor_roles().filter(agent_user_id=user_id).values_list("process", flat=True)
    if not ids:
        return Process.objects.none()
    live = Process.objects.filter(origin_agency_company_id=company_id, status=ProcessStatus.ACTIVE)
    return live.filter(db.among("id", ids))


def open_tasks() -> QuerySet[Task]:
    return Task.objects.filter(completed_at=None, process__status=ProcessStatus.ACTIVE)


def titles(process_ids: Collection[UUID]) -> dict[UUID, str]:
    return dict(Process.objects.filter(id__in=process_ids).values_list("id", "title"))


def titled(found: QuerySet[Process], words: str) -> QuerySet[Process]:
    return found.alias(search_name=folded("title")).filter(identity.matching_name(words))


def named(company_id: UUID, words: str) -> Iterable[UUID]:
    ours = Process.objects.filter(origin_agency_company_id=company_id)
    return titled(ours, words).values_list("id", flat=True)


def statistics(user_id: UUID) -> dict[str, int]:
    """Count the work that the person has ever executed, in any agency. No exit lowers a figure."""
    executed = Participant.objects.filter(agent_user_id=user_id, role=ParticipantRole.EXECUTOR)
    won = Q(kind=ProcessKind.DEAL, status=ProcessStatus.WON, closing_executor_id=user_id)
    return Process.objects.filter(id__in=executed.values("process")).aggregate(
        leads=Count("id", filter=Q(kind=ProcessKind.LEAD)),
        deals=Count("id", filter=Q(kind=ProcessKind.DEAL)),
        deals_won=Count("id", filter=won),
        fixations=Count("id", filter=Q(kind=ProcessKind.FIXATION)),
    )


def won_deals(user_id: UUID) -> list[UUID]:
    executed = Participant.objects.filter(agent_user_id=user_id, role=ParticipantRole.EXECUTOR)
    won = Process.objects.filter(
        id__in=executed.values("process"),
        closing_executor_id=user_id,
        closing_membership_id__isnull=False,
        commission__gt=0,
    )
    reported = ReportedDeal.objects.filter(
        executor_id=user_id, membership_id__isnull=False, commission__gt=0
    )
    return [*won.values_list("id", flat=True), *reported.values_list("id", flat=True)]


def to_reassign(rights: access.Rights) -> Q:
    """Return a filter for the processes that need a new Executor.

    They have either passed to a fallback head, or have an Executor who may not work for now.
    """
    stuck = executors().filter(db.among("agent_user_id", access.idle_people(rights.company_id)))
    return Q(needs_reassignment=True) | Q(db.among_few("id", stuck.values("process")))


def count_to_reassign(rights: access.Rights) -> int:
    """Count the processes to reassign that the caller may see.

    There are few, so for the head of an office each is checked by its own subquery.
    """
    theirs = (
        executors()
        .filter(_of_offices(rights, rights.people()), process=OuterRef("pk"))
        .values("id")
    )
    found = rights.limit(
        Process.objects.filter(to_reassign(rights)),
        by="origin_agency_company_id",
        in_office=lambda _rights: Q(IsNull(Subquery(theirs), False)),
    )
    return found.count()


def live(rights: access.Rights) -> QuerySet[Process]:
    """Return the active processes that the caller may see.

    For the head of an office, finding them is slow, so their ids are fetched now and not lazily.
    """
    if rights.office_ids is None:
        return processes(rights).filter(status=ProcessStatus.ACTIVE)
    ours = Q(process__origin_agency_company_id=rights.company_id)
    theirs = _of_offices(rights, identity.roles(rights).values("user"))  # A leaver has none.
    ids = executors().filter(theirs, ours).order_by().values_list("process", flat=True)
    return _as_rows(Process.objects.filter(db.among("id", ids)), rights.company_id)


def processes(rights: access.Rights) -> QuerySet[Process]:
    """Return the agency's processes that the caller may see, annotated with `is_to_reassign`."""
    found = rights.limit(
        Process.objects.all(), by="origin_agency_company_id", in_office=_executed_in
    )
    return _as_rows(found, rights.company_id)


def _executed_in(rights: access.Rights) -> Q:
    """Return a filter for the processes executed by the head of an office or the offices' people.

    A closed process counts for whoever was its Executor at the closing.
    """
    theirs = Participant.objects.filter(
        _of_offices(rights, rights.people()),
        Q(removed_at=None) | Q(process__closing_executor_id=F("agent_user_id")),
        role=ParticipantRole.EXECUTOR,
    )
    return Q(db.among_few("id", theirs.order_by().values("process")))


def _of_offices(rights: access.Rights, people: QuerySet[Any]) -> Q:
    """Return a filter for the participants who are among `people`, or are the offices' head."""
    return Q(db.among_few("agent_user_id", people)) | Q(agent_user_id__in=[rights.head_id])


def read_again(changed: Process) -> Process:
    """Reload a process for the response to whoever has just changed it.

    No rights are checked, since the change may have taken them off the process.
    """
    return _as_rows(Process.objects.filter(id=changed.id), changed.origin_agency_company_id).get()


def _as_rows(found: QuerySet[Process], company_id: UUID) -> QuerySet[Process]:
    # This is `to_reassign`, checked row by row, since that function would read all the agency's
    # roles for one page.
    away = access.idle_roles().filter(company=company_id, user=OuterRef("agent_user_id"))
    stuck = executors().filter(Exists(away), process=OuterRef("pk")).values("id")
    is_to_reassign = Q(needs_reassignment=True) | Q(IsNull(Subquery(stuck), False))
    return found.annotate(is_to_reassign=is_to_reassign).prefetch_related("participants")
