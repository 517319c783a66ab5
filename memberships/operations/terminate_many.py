"""A manager terminates several agents with one press. A job takes them one by one."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID, uuid4

import msgspec
from django.db.models import QuerySet
from django.utils import translation
from django.utils.translation import gettext as _

from memberships import access, jobs, queries
from memberships.access import Actor, Caller
from memberships.counters import count_conflict
from memberships.errors import (
    ConcurrencyConflict,
    InternalError,
    NotFound,
    Refusal,
    Unavailable,
    ValidationFailed,
)
from memberships.models import BatchLine, CardFields, Job, TerminationBatch
from memberships.operations.cards import change_card
from memberships.operations.handover import NO_HANDOVER, Handover
from memberships.operations.shared.atomic import operation
from memberships.operations.terminate import is_scheduled_for, terminate_membership
from memberships.vocabulary import JobKind, LeaveReason
from outbox import db

logger = logging.getLogger(__name__)

MOST = 500
AT_ONCE = 50
"""A batch of up to so many is done before its caller gets an answer."""
RETRIES = 5
"""Of a termination that meets an outage or a fault. It is then refused, and the rest go on."""
RESULT_LIFETIME = timedelta(days=7)
_LEASE = timedelta(minutes=1)
_PIECE_SECONDS = 2


def terminate_many(
    *,
    actor: Actor,
    company_id: UUID,
    membership_ids: Sequence[UUID],
    effective_at: datetime | None = None,
    handover: Handover = NO_HANDOVER,
    note: str = "",
    by_agreement: bool = False,
    on_paper: Mapping[UUID, CardFields] | None = None,
    import_id: UUID | None = None,
) -> TerminationBatch:
    """Each termination commits by itself, so one that is refused stops no other.

    The successors get equal shares of all the work. `on_paper` has, by membership, the last day
    and the reason to write on the card. Whoever left by choice parts by agreement.
    `import_id` is that of the draft which listed them, and is compared anew afterwards.
    """
    with operation():
        owners = _owners(actor, company_id, membership_ids)
        if handover.user_ids.intersection(owners.values()):
            raise ValidationFailed(_("The successor cannot be one of those who are terminated."))
        at = db.now()
        batch = TerminationBatch.objects.create(
            company_id=company_id,
            import_id=import_id,
            created_by_id=actor.id,
            had_second_factor=Caller.of(actor).has_second_factor,
            language=translation.get_language(),
            expires_at=at + RESULT_LIFETIME,
            effective_at=effective_at if is_scheduled_for(effective_at, at) else None,
            by_agreement=by_agreement,
            handover=replace(handover, share_id=uuid4()).as_stored(),
        )
        # The actor's own is last, since it takes their rights with it.
        in_order = sorted(dict.fromkeys(membership_ids), key=lambda id_: owners[id_] == actor.id)
        dates = msgspec.to_builtins(on_paper or {})
        BatchLine.objects.bulk_create(
            BatchLine(batch=batch, membership_id=id_, note=note, on_paper=dates.get(str(id_), {}))
            for id_ in in_order
        )
        is_short = len(in_order) <= AT_ONCE
        due_at = at + _LEASE if is_short else at
        jobs.queue(JobKind.TERMINATIONS, batch.id, company_id=company_id, at=due_at)
    if is_short:
        jobs.run_at_once(JobKind.TERMINATIONS, batch.id, _terminate_all)
    return batch


def stop_running() -> None:
    """After a restore, since the agency may have changed its mind about those who are left."""
    for batch in TerminationBatch.objects.filter(lines__is_settled=False).distinct():
        with translation.override(batch.language):
            _settle(batch.lines.all(), _("The data was restored from a backup."))


def _owners(actor: Actor, company_id: UUID, membership_ids: Sequence[UUID]) -> dict[UUID, UUID]:
    rights = access.require(actor, company_id, access.MANAGE_OFFICE)
    if len(membership_ids) > MOST:
        raise ValidationFailed(_("Tick at most %d rows at once.") % MOST)
    named = queries.roster(rights).filter(id__in=membership_ids)
    owners = dict(named.values_list("id", "agent_user"))
    if owners.keys() != set(membership_ids):
        raise NotFound
    return owners


def _terminate_all(job: Job) -> None:
    """The caller is waiting, and can try again, so nothing is retried."""
    for line in _waiting(job):
        _carry_out(line, may_retry=False)


def _terminate_some(job: Job) -> bool:
    stop_at = time.monotonic() + _PIECE_SECONDS
    for line in _waiting(job)[:AT_ONCE]:
        _carry_out(line, may_retry=job.attempts < RETRIES)
        if time.monotonic() > stop_at:
            break
    if _waiting(job).exists():
        return True
    for batch in TerminationBatch.objects.filter(id=UUID(job.target)).exclude(import_id=None):
        jobs.queue(JobKind.COMPARE_IMPORT, batch.import_id, company_id=batch.company_id)
    return False


CARRY_OUT = jobs.Task(_terminate_some, timedelta(seconds=15), _LEASE)


def _waiting(job: Job) -> QuerySet[BatchLine]:
    lines = BatchLine.objects.filter(batch=UUID(job.target), is_settled=False)
    return lines.select_related("batch__created_by", "membership").order_by("id")


def _carry_out(line: BatchLine, *, may_retry: bool) -> None:
    own = BatchLine.objects.filter(id=line.id)
    with translation.override(line.batch.language):
        try:
            with operation(), db.worker_transaction():
                _terminate(line)
                _settle(own)
        except Refusal as refusal:
            count_conflict(refusal)
            if may_retry and isinstance(refusal, ConcurrencyConflict | Unavailable):
                raise
            _settle(own, str(refusal))
        except Exception as error:
            if may_retry or db.is_transient(error):
                raise
            logger.exception("The termination of %s has failed.", line.membership_id)
            _settle(own, str(InternalError.title))


def _terminate(line: BatchLine) -> None:
    """With the rights that the manager has now. The ETag keeps it from a later membership."""
    batch, membership = line.batch, line.membership
    if membership.left_at:
        raise ValidationFailed(
            _("This period of work has already ended. Nothing more was changed.")
        )
    actor = Caller.as_signed_in(batch.created_by, batch.had_second_factor)
    on_paper = msgspec.convert(line.on_paper, CardFields)
    is_later = batch.effective_at and batch.effective_at > db.now()
    ended = terminate_membership(
        actor=actor,
        company_id=batch.company_id,
        agent_user_id=membership.agent_user_id,
        effective_at=batch.effective_at if is_later else None,
        handover=replace(Handover.from_stored(batch.handover), is_stored=False),
        note=line.note,
        by_agreement=batch.by_agreement or on_paper.get("end_reason") == LeaveReason.SELF_LEAVE,
        etags=[membership.etag],
    )
    if on_paper:
        change_card(actor=actor, company_id=batch.company_id, card_id=ended.card.id, **on_paper)


def _settle(lines: QuerySet[BatchLine], refusal: str = "") -> None:
    """The first outcome stands, if two workers have taken the same piece."""
    lines.filter(is_settled=False).update(is_settled=True, refusal=refusal, note="")
