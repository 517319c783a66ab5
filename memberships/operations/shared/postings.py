"""Postings: the record of which office a card was in, and when. The card must be locked.

A card's first posting, and no other, has `Join` as its `began_by`. The timeline relies on that.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memberships.events import Fact, posting_snapshot, record
from memberships.models import Card, Invitation, Office, Posting
from memberships.queries.postings import VOID
from memberships.vocabulary import InvitationStatus, PostingCause

_LAST = ["", PostingCause.EXIT]
"""The values of `ended_by` that mark a card's last posting."""
_COPIED = ("office_id", "since", "until", "began_by", "ended_by")


def open_first(cards: Iterable[Card]) -> list[Fact]:
    """Create the first posting of each newly saved card that has an office."""
    return _told(Posting.objects.bulk_create(_whole(card) for card in cards if card.office_id))


def open_imported(cards: Sequence[Card]) -> list[Fact]:
    """Create the first postings of imported cards, whose owners may have other cards too."""
    posted = Card.objects.filter(agent_user__in={card.agent_user_id for card in cards}).exclude(
        office=None
    )
    follow_latest(set(posted.values_list("agent_user", flat=True)))
    return open_first(cards)


def move(card: Card, office: Office | None, at: datetime) -> list[Fact]:
    """Transfer the card to `office` and save it. If it has ended, correct its last posting.

    Giving a card its first office is not a transfer: that posting counts from its first day.
    """
    card.put_in(office)
    history = list(card.postings.exclude(VOID))
    changed = [each for each in history if each.ended_by in _LAST]
    if history and card.listed_until is None:
        card.transferred_at = at
    card.save()
    for last in changed:
        last.version += 1
        if last.until and office:
            last.office = office
        else:
            last.until = last.since if last.until else max(at, last.since)
            last.ended_by = PostingCause.TRANSFER if office else PostingCause.REMOVAL
        last.save()
    if office and history and card.listed_until is None:
        changed.append(
            card.postings.create(office=office, since=at, began_by=PostingCause.TRANSFER)
        )
    elif office and not changed:
        changed += Posting.objects.bulk_create([_whole(card, after=history)])
    if card.agent_user_id:
        follow_latest([card.agent_user_id])
    else:
        card.invitations.filter(status=InvitationStatus.PENDING).update(office=office)
    return _told(changed)


def end(card: Card, at: datetime) -> list[Fact]:
    for posting in (found := list(card.postings.filter(until=None))):
        posting.until, posting.ended_by = max(at, posting.since), PostingCause.EXIT
        posting.version += 1
        posting.save()
    return _told(found)


def reopen(card: Card) -> None:
    """Reopen the posting that an exit ended, on a card with no membership.

    No event is needed, since such a card's postings are not published.
    """
    card.postings.filter(ended_by=PostingCause.EXIT).update(until=None, ended_by="")


def leave_with(stub: Card, card: Card) -> None:
    """Move the card's postings to `stub`, and give the card copies, with the last one reopened.

    Consumers know the originals as the postings of a membership, whose card is now `stub`.
    """
    history = list(card.postings.exclude(VOID))
    card.postings.update(card=stub)
    Posting.objects.bulk_create(
        Posting(card=card, **{name: getattr(each, name) for name in _COPIED}) for each in history
    )
    reopen(card)


def void_into(kept: Card, dropped: Card, at: datetime) -> None:
    """Cancel the postings of a card that a membership gives up, and move them to `kept`.

    Consumers already know them, so each is published again with a length of zero.
    """
    history = list(dropped.postings.all())
    for each in history:
        each.card, each.until, each.version = kept, each.since, each.version + 1
        each.began_by, each.ended_by = PostingCause.TRANSFER, PostingCause.REMOVAL
        each.save()
    record(*_told(history), at=at, backfill=True)


def tell_history(card: Card, at: datetime) -> list[Fact]:
    """Publish the postings of a card that a membership has just taken.

    If the card was ever transferred, that is old news, so the events are recorded here as a
    backfill. Otherwise they are returned for the caller to record.
    """
    history = list(card.postings.order_by("since"))
    if card.transferred_at:
        record(*_told(history), at=at, backfill=True)
        return []
    return _told(history)


def follow_latest(user_ids: Collection[UUID]) -> None:
    """Point these people's cards and accepted invitations at the office of their latest card.

    Each agency is treated separately.
    """
    cards = Card.objects.filter(agent_user__in=user_ids).order_by(
        "is_mistake", "-membership__joined_at"
    )
    due: dict[tuple[UUID, UUID | None], UUID | None] = {}
    for id_, company, user, office, shown_to, invitation, invited_to in cards.values_list(
        "id",
        "company",
        "agent_user",
        "office",
        "latest_office",
        "membership__invitation",
        "membership__invitation__office",
    ):
        latest = due.setdefault((company, user), office)
        if shown_to != latest:
            Card.objects.filter(id=id_).update(latest_office=latest)
        if invitation and invited_to != latest:
            Invitation.objects.filter(id=invitation).update(office=latest)


def _whole(card: Card, after: Iterable[Posting] = ()) -> Posting:
    """Return an unsaved posting that covers the card's whole period, or the part after `after`."""
    assert card.office_id
    period = card.membership
    first = min(card.listed_from, period.joined_at if period else timezone.now())
    since = max([first, *(each.until for each in after if each.until)])
    until = period.left_at if period else card.listed_until
    return Posting(
        card=card,
        office_id=card.office_id,
        since=since,
        until=until and max(until, since),
        began_by=PostingCause.TRANSFER if card.transferred_at else PostingCause.JOIN,
        ended_by=PostingCause.EXIT if until else "",
    )


def _told(postings: Iterable[Posting]) -> list[Fact]:
    return [posting_snapshot(each) for each in postings if each.card.membership_id]
