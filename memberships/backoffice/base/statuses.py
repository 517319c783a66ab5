"""Renders a person, and a period of their work, in the same way on every page that lists them."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, Subquery
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from memberships import access, queries
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, badge, url
from memberships.lib.formats import NOTHING, day
from memberships.models import Card, Membership, Pause, RoleAssignment, User
from memberships.vocabulary import ExitGround, MembershipStatus, UserStatus

_ENDED: dict[str, Any] = {
    ExitGround.AGREED: pgettext_lazy("status", "Left by agreement"),
    ExitGround.SELF_LEAVE: pgettext_lazy("status", "Left by choice"),
    ExitGround.EXCLUDED: pgettext_lazy("status", "Terminated"),
}


def status_of(membership: Membership | Card) -> str:
    """Return the status badges of a membership or a card. A card must come from `queries.cards`."""
    row: Any = queries.as_row(membership) if isinstance(membership, Membership) else membership
    card = row.card if isinstance(membership, Membership) else row
    if card.set_aside_as:
        return badge(card.set_aside_as)
    if card.listed_until:
        return how_it_ended(card.listed_reason)
    owner = row.agent_user or card.manager
    found = access_badges(owner, row.paused_since, row.paused_until) if owner else []
    if card.is_yet_to_start:
        found.append(badge(_("Starts on %s") % day(card.listed_from)))
    if row.held_up_at:
        found.append(badge(_("Exit held up") if row.is_agreed else _("Termination held up"), "bad"))
    elif row.leaves_at:
        text = _("On notice until %s") if row.leaves_at == row.resigns_at else _("Until %s")
        found.append(badge(text % day(row.leaves_at), "warn"))
    return components.beside(found or [badge(MembershipStatus.ACTIVE.label, "good")])


def link_to(card: Card) -> Link:
    """Return a link to the page of the card's owner."""
    if card.agent_user_id:
        return Link(str(card), url("agent", card.company_id, card.agent_user_id))
    return Link(str(card), url("employee", card.company_id, card.id))


def link_to_exit(card: Card, text: Any) -> Link:
    if card.membership_id:
        return Link(text, url("exit", card.company_id, card.membership_id))
    return Link(text, url("card_exit", card.company_id, card.id))


def marks_of(card: Card) -> list[str]:
    """Return the badges to show beside a card's name."""
    found = [badge(_("Not signed in"))] * (card.is_unclaimed and not card.manager_id)
    found += [badge(_("Manager"))] * (card.is_unclaimed and bool(card.manager_id))
    return found + [badge(_("Do not rehire"), "bad")] * card.do_not_rehire


def how_it_ended(reason: str | None) -> str:
    text = _ENDED.get(reason or "", MembershipStatus.LEFT.label)
    return badge(text, "bad" if reason == ExitGround.EXCLUDED else "")


def access_badges(
    user: User, paused_since: datetime | None, paused_until: datetime | None
) -> list[str]:
    """Return the badges that say why someone who belongs to the agency cannot work in it."""
    found = [] if user.is_active else [badge(user.get_status_display(), "bad")]
    if paused_until:
        found.append(badge(_("Paused until %s") % day(paused_until), "warn"))
    elif paused_since:
        found.append(badge(_("Paused"), "warn"))
    return found


def tenure_of(membership: Membership | Card) -> str:
    card = membership.card if isinstance(membership, Membership) else membership
    if card.is_yet_to_start or not card.has_first_day:
        return NOTHING
    first, last = timezone.localdate(card.listed_from), timezone.localdate(card.listed_until)
    return timesince(first, last) if first < last else gettext("Under a day")


def first_day(card: Card) -> str:
    if not card.has_first_day:
        return NOTHING
    return _marked(day(card.listed_from), card.start_is_corrected)


def last_day(card: Card) -> str:
    return _marked(day(card.listed_until), card.ended_on and card.membership_id)


def _marked(day: str, is_corrected: object) -> str:
    if is_corrected:
        return format_html("{} <small>{}</small>", components.whole(day), _("corrected"))
    return day


def names_with_badges(rights: access.Rights, user_ids: Collection[UUID]) -> dict[UUID, str]:
    """Return each user's name as the agency knows it, with badges if they cannot work there."""
    company_id = rights.company_id
    pause = Pause.objects.filter(access.lasting(), company=company_id, user=OuterRef("user"))
    is_idle = Q(Exists(pause)) | ~Q(user__status=UserStatus.ACTIVE)
    held = queries.roles(rights).filter(is_idle, user__in=user_ids).select_related("user")
    roles = held.annotate(
        since=Subquery(pause.values("since")), until=Subquery(pause.values("until"))
    )
    badges = {role.user_id: access_badges(role.user, role.since, role.until) for role in roles}
    is_here = Exists(RoleAssignment.objects.filter(company=company_id, user=OuterRef("agent_user")))
    gone = queries.plain_cards(rights).filter(~is_here, agent_user__in=user_ids)
    ended = gone.order_by("listed_until").values_list("agent_user", "listed_reason")
    badges |= {user_id: [how_it_ended(reason)] for user_id, reason in ended}
    known = queries.known_as((company_id, user_id) for user_id in user_ids)
    return {name.id: components.beside([name, *badges.get(name.id, ())]) for name in known.values()}
