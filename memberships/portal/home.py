"""The portal's Home: what the person is owed, where they work, and who invites them."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.errors import NotFound
from memberships.models import IssuedItem
from memberships.operations import join
from memberships.operations.select_agency import select_agency
from memberships.pages.addresses import post_only
from memberships.pages.hooks import collect
from memberships.portal import hooks
from memberships.portal.asking import own_requests
from memberships.portal.invitations import with_returning_work
from memberships.portal.pages import ActionPage, Page, PortalRequest, signed_in, url
from memberships.portal.places import handed_lately, places_of
from memberships.portal.record import recent_exits
from memberships.portal.sign_in import SignIn
from memberships.vocabulary import ItemStatus, UserType


class Home(Page):
    title = _("Home")
    template_name = "portal/home.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        person = self.request.person
        places = places_of(person)
        return super().get_context_data(
            places=places,
            owed=collect(hooks.owed, person=person),
            handed=handed_lately(person, places),
            is_in_an_agency=any(place.since for place in places),
            invitations=with_returning_work(queries.invitations_to(person)),
            requests=own_requests(person),
            is_new=not (places or person.memberships.exists()),
            things=IssuedItem.objects.filter(card__agent_user=person, status=ItemStatus.DUE)
            .select_related("card__company")
            .order_by("card__company", "card", "position"),
            terminations=recent_exits(person),
            **kwargs,
        )


class AgencyPage(Page):
    template_name = "portal/agency.html"

    def load(self, company_id: UUID) -> None:
        self.place = next(
            (p for p in places_of(self.request.person) if p.agency.id == company_id), None
        )
        if self.place is None:
            raise NotFound(_("You no longer work in this agency."))
        self.title = self.place.agency.name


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
