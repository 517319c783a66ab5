"""A manager terminates several people in one batch. A job takes them one by one."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.db.models import QuerySet
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from memberships import access, jobs, queries
from memberships.access import Actor, Caller
from memberships.counters import count_conflict
from memberships.errors import (
    CardEnded,
    ConcurrencyConflict,
    InternalError,
    NotFound,
    Refusal,
    Unavailable,
    ValidationFailed,
)
from memberships.models import (
    BatchLine,
    Card,
    CardFields,
    Job,
    ScheduledTermination,
    TerminationBatch,
)
from memberships.operations.cards import change_card
from memberships.operations.handover import NO_HANDOVER, Handover
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.successors import as_scheduled
from memberships.operations.staff import end_card
from memberships.operations.terminate import is_scheduled_for, terminate_membership
from memberships.vocabulary import MAX_NOTE_LENGTH, ExitGround, JobKind
from outbox import db

logger = logging.getLogger(__name__)

MOST = 500
ONLY_NOW = gettext_lazy("The exit of someone who has not signed in cannot be set for later.")
AT_ONCE = 50
"""The largest batch that is carried out at once, while its caller waits."""
RETRIES = 5
"""How many times to retry a termination that meets an outage or a fault.

It is then recorded as refused, and the rest of the batch goes on.
"""
RESULT_LIFETIME = timedelta(days=7)
_LEASE = timedelta(minutes=1)
_PIECE_SECONDS = 2


def terminate_many(
    *,
    actor: Actor,
    company_id: UUID,
    card_ids: Sequence[UUID],
    effective_at: datetime | None = None,
    handover: Handover = NO_HANDOVER,
    note: str = "",
    by_agreement: bool = False,
    on_paper: Mapping[UUID, CardFields] | None = None,
    import_id: UUID | None = None,
) -> TerminationBatch:
    """Terminate the owners of these cards, and return the batch that holds each outcome.

    Each termination commits separately, so one refusal does not stop the others. A batch larger
    than `AT_ONCE` is left to a worker. The successors get equal shares of all the work.

    `on_paper` maps a card's id to the values to write on it, such as the last day and the reason.
    Anyone whose reason says that they left by choice is told in neutral words. `import_id` is the
    draft import that listed these people, which a worker compares with the team again when it
    finishes the batch.
    """
    with operation():
        cards = _find(actor, company_id, card_ids)
        if handover.user_ids.intersection(card.agent_user_id for card in cards):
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
        # The actor's own termination comes last, since it takes away their rights.
        in_order = sorted(cards, key=lambda card: card.agent_user_id == actor.id)
        dates = msgspec.to_builtins(on_paper or {})
        BatchLine.objects.bulk_create(
            BatchLine(
                batch=batch,
                card=card,
                membership_id=card.membership_id,
                note=note,
                on_paper=dates.get(str(card.id), {}),
            )
            for card in in_order
        )
        is_short = len(in_order) <= AT_ONCE
        due_at = at + _LEASE if is_short else at
        jobs.queue(JobKind.TERMINATIONS, batch.id, company_id=company_id, at=due_at)
    if is_short:
        jobs.run_at_once(JobKind.TERMINATIONS, batch.id, _terminate_all)
    return batch


def stop_running() -> None:
    """Stop every unfinished batch after a restore, since the agency may have changed its mind."""
    for batch in TerminationBatch.objects.filter(lines__is_settled=False).distinct():
        with translation.override(batch.language):
            _settle(batch.lines.all(), _("The data was restored from a backup."))


def _find(actor: Actor, company_id: UUID, card_ids: Sequence[UUID]) -> list[Card]:
    rights = access.require(actor, company_id, access.MANAGE_OFFICE)
    if len(card_ids) > MOST:
        raise ValidationFailed(_("Tick at most %d rows at once.") % MOST)
    found = queries.plain_cards(rights).in_bulk(card_ids)
    if found.keys() != set(card_ids):
        raise NotFound
    return [found[id_] for id_ in dict.fromkeys(card_ids)]


def _terminate_all(job: Job) -> None:
    """Carry out the whole batch with no retries, since the caller is waiting and can try again."""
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
            logger.exception("The termination of %s has failed.", line.card_id)
            _settle(own, str(InternalError.title))


def _terminate(line: BatchLine) -> None:
    """Terminate one person of a batch, with the rights that its manager has now.

    The ETag keeps it from ending a later membership of the same agent.
    """
    batch, membership = line.batch, line.membership
    actor = Caller.as_signed_in(batch.created_by, batch.had_second_factor)
    on_paper = msgspec.convert(line.on_paper, CardFields)
    is_later = batch.effective_at and batch.effective_at > db.now()
    handover = replace(Handover.from_stored(batch.handover), is_stored=False)
    if membership is None:
        if is_later:
            raise ValidationFailed(str(ONLY_NOW))
        details: Any = {"end_reason": ExitGround.AGREED} if batch.by_agreement else {}
        ids: Any = {"company_id": batch.company_id, "card_id": line.card_id}
        if first := on_paper.pop("started_on", None):
            change_card(actor=actor, **ids, started_on=first)
        end_card(actor=actor, handover=handover, note=line.note, **ids, **details | on_paper)
        return
    if membership.left_at:
        raise CardEnded
    is_neutral = on_paper.get("end_reason") in (ExitGround.SELF_LEAVE, ExitGround.AGREED)
    pending = queries.pending_exits(membership)
    planned = next((each for each in pending if isinstance(each, ScheduledTermination)), None)
    # A scheduled termination's note and terms are kept, and the batch's are added to them.
    planned = planned or ScheduledTermination()
    if not (handover.user_ids or is_later):
        named = (replace(as_scheduled(each), fallback_id=None) for each in pending)
        handover = next((each for each in named if each.user_ids), handover)
    ended = terminate_membership(
        actor=actor,
        company_id=batch.company_id,
        agent_user_id=membership.agent_user_id,
        effective_at=batch.effective_at if is_later else None,
        handover=handover,
        note="\n".join(filter(None, [planned.note, line.note]))[:MAX_NOTE_LENGTH],
        by_agreement=batch.by_agreement or is_neutral or planned.by_agreement,
        left_because=on_paper.pop("left_because", ""),
        do_not_rehire=on_paper.pop("do_not_rehire", False),
        etags=[membership.etag],
    )
    if on_paper:
        change_card(actor=actor, company_id=batch.company_id, card_id=ended.card.id, **on_paper)


def _settle(lines: QuerySet[BatchLine], refusal: str = "") -> None:
    """Record the outcome of these lines. If two workers handle the same line, the first wins."""
    lines.filter(is_settled=False).update(is_settled=True, refusal=refusal, note="", on_paper={})
