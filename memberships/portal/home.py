"""Where I work, and who invites me."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import access, queries
from memberships.lib.formats import day, zoned_moment
from memberships.models import Company, IssuedItem
from memberships.operations import join
from memberships.operations.select_agency import select_agency
from memberships.pages.addresses import post_only
from memberships.portal.asking import own_requests
from memberships.portal.invitations import with_returning_work
from memberships.portal.leaving import notice_given
from memberships.portal.pages import ActionPage, Page, PortalRequest, signed_in, url
from memberships.portal.record import recent_terminations
from memberships.portal.sign_in import SignIn
from memberships.vocabulary import ItemStatus, Role, UserType


@dataclass
class Place:
    """An agency, as its own person sees it."""

    agency: Company
    roles: list[str]
    is_manager: bool = False
    since: str = ""
    """Empty for a manager who has no membership."""
    office: str = ""
    pause: str = ""
    termination: str = ""
    notice: str = ""
    over: str = ""
    """Said in place of those two, once the first one's moment has come."""


class Home(Page):
    title = _("Home")
    template_name = "portal/home.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        person = self.request.person
        places = self._places()
        return super().get_context_data(
            places=places,
            is_in_an_agency=any(place.since for place in places),
            invitations=with_returning_work(queries.invitations_to(person)),
            requests=own_requests(person),
            is_new=not (places or person.memberships.exists()),
            things=IssuedItem.objects.filter(card__agent_user=person, status=ItemStatus.DUE)
            .select_related("card__company")
            .order_by("card__company", "card", "position"),
            terminations=recent_terminations(person),
            **kwargs,
        )

    def _places(self) -> list[Place]:
        person, places = self.request.person, dict[UUID, Place]()
        roles = list(person.roles.select_related("company").order_by("company__name", "-role"))
        headed = queries.office_names(id_ for held in roles for id_ in held.office_ids)
        for held in roles:
            if held.company:
                place = places.setdefault(held.company.id, Place(held.company, []))
                offices = ", ".join(sorted(headed[id_] for id_ in held.office_ids))
                place.roles.append(
                    f"{held.get_role_display()} ({offices})" if offices else held.get_role_display()
                )
                place.is_manager |= held.role != Role.AGENT
        for membership in queries.memberships().filter(
            agent_user=person, company__in=list(places), left_at=None
        ):
            place = places[membership.company_id]
            with timezone.override(place.agency.zone):
                place.since = day(queries.working_since(membership))
                place.office = membership.card.office_name
                _add_exits(place, membership)
        for pause in person.pauses.filter(access.lasting(), company__in=list(places)):
            place = places[pause.company_id]
            with timezone.override(place.agency.zone):
                place.pause = str(
                    _("Your access is paused until %s.") % zoned_moment(pause.until)
                    if pause.until
                    else _("Your access is paused.")
                )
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


class Entrance(SignIn):
    def signed_in(self, request: HttpRequest) -> HttpResponse:
        return signed_in(Home.as_view())(request)


@post_only
def select(request: PortalRequest, company_id: UUID) -> HttpResponse:
    user = select_agency(actor=request.person, company_id=company_id)
    messages.success(request, _("Your new work now belongs to %s.") % user.company)
    return redirect(url("home"))


class BecomeAgent(ActionPage):
    title = submit = _("Become an agent")

    def obstacle(self) -> Any:
        return (
            _("You are already an agent.") if self.request.person.type == UserType.AGENT else None
        )

    def intro(self) -> list[Any]:
        return [_("You become an independent agent, and can join any agency that invites you.")]

    def act(self) -> Any:
        join.become_agent(actor=self.request.person)
        return _("You are an agent now.")
