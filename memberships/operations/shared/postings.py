"""A card's office, and its history. The card must be locked.

A card's first posting, and no other, begins by `Join`. The timeline relies on that.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import F, Q
from django.utils import timezone

from memberships.events import Fact, posting_snapshot, record
from memberships.models import Card, Invitation, Office, Posting
from memberships.vocabulary import InvitationStatus, PostingCause

_LAST = ["", PostingCause.EXIT]
"""What a card's last posting has ended by."""
_VOID = Q(until=F("since"), ended_by=PostingCause.REMOVAL)
_COPIED = ("office_id", "since", "until", "began_by", "ended_by")


def open_first(cards: Iterable[Card]) -> list[Fact]:
    """For cards that have just been stored."""
    return _told(Posting.objects.bulk_create(_whole(card) for card in cards if card.office_id))


def open_imported(cards: Sequence[Card]) -> list[Fact]:
    """The same, where a person may have several cards, stored or new."""
    posted = Card.objects.filter(agent_user__in={card.agent_user_id for card in cards}).exclude(
        office=None
    )
    follow_latest(set(posted.values_list("agent_user", flat=True)))
    return open_first(cards)


def move(card: Card, office: Office | None, at: datetime) -> list[Fact]:
    """A transfer, which saves the card. For a period that is over, it corrects the last posting.

    A card's first office is no transfer, and counts from its first day.
    """
    card.put_in(office)
    history = list(card.postings.exclude(_VOID))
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
    """For a card with no membership, whose postings nobody has been told of."""
    card.postings.filter(ended_by=PostingCause.EXIT).update(until=None, ended_by="")


def leave_with(stub: Card, card: Card) -> None:
    """Readers know the card's postings as those of a membership, which now has the stub. So the
    stub takes them, and the card goes on with copies."""
    history = list(card.postings.exclude(_VOID))
    card.postings.update(card=stub)
    Posting.objects.bulk_create(
        Posting(card=card, **{name: getattr(each, name) for name in _COPIED}) for each in history
    )
    reopen(card)


def void_into(kept: Card, dropped: Card, at: datetime) -> None:
    """A membership gives up one card for another. What readers were told now covers no time."""
    history = list(dropped.postings.all())
    for each in history:
        each.card, each.until, each.version = kept, each.since, each.version + 1
        each.began_by, each.ended_by = PostingCause.TRANSFER, PostingCause.REMOVAL
        each.save()
    record(*_told(history), at=at, backfill=True)


def tell_history(card: Card, at: datetime) -> list[Fact]:
    """For a card that a membership has just taken. Its transfers are old news, so a backfill."""
    history = list(card.postings.order_by("since"))
    if card.transferred_at:
        record(*_told(history), at=at, backfill=True)
        return []
    return _told(history)


def follow_latest(user_ids: Collection[UUID]) -> None:
    """In each agency, a person's cards and accepted invitations go where their latest card is."""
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
    """From the card's first day to its end."""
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
