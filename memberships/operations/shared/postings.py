"""A card's office, and its history. The card's owner must be locked."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from uuid import UUID

from memberships.events import Fact, posting_snapshot
from memberships.models import Card, Invitation, Membership, Office, Posting
from memberships.vocabulary import PostingCause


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
    """A transfer, which saves the card. For a period that is over, it corrects the last posting."""
    card.put_in(office)
    card.save()
    changed = list(card.postings.filter(ended_by__in=["", PostingCause.EXIT]))
    for last in changed:
        last.version += 1
        if last.until and office:
            last.office = office
        else:
            last.until = last.since if last.until else max(at, last.since)
            last.ended_by = PostingCause.TRANSFER if office else PostingCause.REMOVAL
        last.save()
    if office and card.listed_until is None:
        changed.append(
            card.postings.create(office=office, since=at, began_by=PostingCause.TRANSFER)
        )
    elif office and not changed:
        changed += Posting.objects.bulk_create([_whole(card, after=card.postings.all())])
    if card.agent_user_id:
        follow_latest([card.agent_user_id])
    return _told(changed)


def end(membership: Membership) -> list[Fact]:
    assert membership.left_at
    lasting = Posting.objects.filter(card__membership=membership, until=None)
    for posting in (found := list(lasting.select_related("card"))):
        posting.until, posting.ended_by = max(membership.left_at, posting.since), PostingCause.EXIT
        posting.version += 1
        posting.save()
    return _told(found)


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
    first = min(card.listed_from, period.joined_at) if period else card.listed_from
    since = max([first, *(each.until for each in after if each.until)])
    until = period.left_at if period else card.listed_until
    return Posting(
        card=card,
        office_id=card.office_id,
        since=since,
        until=until and max(until, since),
        began_by=PostingCause.JOIN,
        ended_by=PostingCause.EXIT if until else "",
    )


def _told(postings: Iterable[Posting]) -> list[Fact]:
    return [posting_snapshot(each) for each in postings if each.card.membership_id]
