"""The agencies where a person works, as they see them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access, queries
from memberships.lib.formats import day, zoned_moment
from memberships.models import Company, HandedWork, User
from memberships.portal.leaving import notice_given
from memberships.portal.successors import title_of
from memberships.vocabulary import Role

_HANDED_LATELY, _SHOWN_WORK = timedelta(days=30), 5


@dataclass
class Place:
    agency: Company
    roles: list[str]
    is_manager: bool = False
    since: str = ""
    """The day since which they work here. Empty for a manager who has no membership."""
    office: str = ""
    manager: str = ""
    pause: str = ""
    termination: str = ""
    notice: str = ""
    over: str = ""
    """The text shown in place of `termination` and `notice` once the earlier takes effect."""


def places_of(person: User) -> list[Place]:
    """Return the agencies where the person holds a role.

    A closed agency is left out, even before its exits are recorded.
    """
    places = dict[UUID, Place]()
    roles = person.roles.filter(company__closed_at=None).select_related("company")
    roles = roles.order_by("company__name", "-role")
    headed = queries.office_names(id_ for held in roles for id_ in held.office_ids)
    for held in roles:
        if held.company:
            place = places.setdefault(held.company.id, Place(held.company, []))
            offices = ", ".join(sorted(headed[id_] for id_ in held.office_ids))
            place.roles.append(
                f"{held.get_role_display()} ({offices})" if offices else held.get_role_display()
            )
            place.is_manager |= held.role != Role.AGENT
    working = queries.memberships().filter(
        agent_user=person, company__in=list(places), left_at=None
    )
    for membership in working:
        place = places[membership.company_id]
        with timezone.override(place.agency.zone):
            place.since = day(queries.working_since(membership))
            place.office = membership.card.office_name
            _add_exits(place, membership)
    for pause in person.pauses.filter(access.lasting(), company__in=list(places)):
        place = places[pause.company_id]
        with timezone.override(place.agency.zone):
            place.pause = _("Your access is paused.")
            if pause.until:
                place.pause = _("Your access is paused until %s.") % zoned_moment(pause.until)
    _add_managers(person, places)
    return list(places.values())


def _add_exits(place: Place, membership: queries.MembershipRow) -> None:
    if (first := membership.leaves_at) and first <= timezone.now():
        over = _("The agency terminated your membership on %(when)s.")
        if membership.is_agreed or first == membership.resigns_at:
            over = _("Your work here ended on %(when)s.")
        place.over = over % {"when": zoned_moment(first)}
    if at := membership.terminates_at:
        text = _("The agency will terminate your membership on %(when)s.")
        if membership.is_agreed:
            text = _("As agreed, your work here ends on %(when)s.")
        place.termination = text % {"when": zoned_moment(at)}
    if membership.resigns_at:
        place.notice = notice_given(membership.resigns_at)


def _add_managers(person: User, places: dict[UUID, Place]) -> None:
    """Set each place's `manager` to the head of the person's office, or else of the agency.

    Only the name is given, since that is all that an agent may know of a colleague.
    """
    pairs = [(id_, person.id) for id_, place in places.items() if place.since]
    heads = queries.standing_successors(pairs)
    known = queries.known_as((company_id, head_id) for (company_id, _id), head_id in heads.items())
    for (company_id, _head_id), head in known.items():
        assert company_id
        places[company_id].manager = head.full_name


def handed_lately(person: User, places: list[Place]) -> dict[str, Any]:
    """Return the work that was recently handed over to the person.

    Agencies where they may not work now are left out, since a title may name a client.
    """
    working = [place.agency.id for place in places if not (place.pause or place.over)]
    taken = HandedWork.objects.filter(
        successor=person, company__in=working, given_back_at=None, at__gt=Now() - _HANDED_LATELY
    )
    latest = list(taken.order_by("-at", "id")[:_SHOWN_WORK])
    known = queries.known_as((each.company_id, each.leaver_id) for each in latest)
    rows = [(title_of(e), known[e.company_id, e.leaver_id].by_name_only()) for e in latest]
    return {"rows": rows, "more": taken.count() - len(rows) if len(rows) == _SHOWN_WORK else 0}
