"""Asking to join: the page that a join link opens, and the person's requests on Home."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.errors import Refusal
from memberships.lib import phones
from memberships.models import JoinLink, JoinRequest, User
from memberships.operations import accounts, join_requests
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.suspension import check_admits
from memberships.pages.addresses import post_only
from memberships.portal.pages import ActionPage, PortalRequest, refusal_page, signed_in, url
from memberships.portal.sign_in import NameForm, SignIn
from memberships.vocabulary import RequestStatus, UserType

_SHOWN_FOR = timedelta(days=30)


def own_requests(person: User) -> QuerySet[JoinRequest]:
    """Return the person's join requests to show on Home.

    That is the latest one to each agency, while it is open or has recently come to nothing.
    """
    here = {"company": OuterRef("company")}
    asked_again = person.join_requests.filter(**here, created_at__gt=OuterRef("created_at"))
    joined = person.memberships.filter(**here, joined_at__gt=OuterRef("created_at"))
    recent = Q(closed_at=None) | Q(closed_at__gt=Now() - _SHOWN_FOR)
    return (
        person.join_requests.filter(recent, ~Exists(asked_again), ~Exists(joined))
        .exclude(status__in=[RequestStatus.WITHDRAWN, RequestStatus.APPROVED])
        .select_related("company")
        .order_by("-created_at")
    )


def _title(link: JoinLink) -> str:
    return _("Ask to join %s") % link.company


class FollowLink(SignIn):
    """The page that a join link opens, which signs the person in and then shows `Ask`.

    It skips the name step, so that one press on `Ask` both saves the name and sends the request.
    """

    def dispatch(self, request: HttpRequest, *args: Any, **ids: Any) -> HttpResponseBase:
        try:
            self.link = queries.join_link(ids["token"])
            check_admits(self.link.company)
        except Refusal as refusal:
            return refusal_page(request, self.person, refusal)
        if self.person:
            self.form_class = None
        return super().dispatch(request)

    def title(self) -> str:
        return _title(self.link)

    def signed_in(self, request: HttpRequest) -> HttpResponse:
        return signed_in(Ask.as_view(link=self.link))(request)

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.person and request.POST.get("step") == "ask":
            return self.signed_in(request)
        return super().post(request)


class Ask(ActionPage):
    template_name = "portal/ask.html"
    submit = _("Ask to join")
    link: Any = None

    def get_form_class(self) -> type[forms.Form]:
        return forms.Form if self.request.person.full_name else NameForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        phone = phones.display(self.request.person.phone)
        return super().get_context_data(title=_title(self.link), phone=phone, **kwargs)

    def obstacle(self) -> Any:
        person, agency = self.request.person, self.link.company
        if person.join_requests.filter(queries.is_open_request(), company=agency).exists():
            return _("You have already asked. The agency will answer by SMS.")
        try:
            join_requests.check_may_ask(person, agency, timezone.now())
        except Refusal as refusal:
            return str(refusal)
        return None

    def intro(self) -> list[Any]:
        person, office = self.request.person, self.link.office
        found: list[Any] = [f"{_('Office')}: {office}"] if office else []
        found.append(
            _(
                "Its managers will see your name, your phone and any earlier work there. "
                "If they approve, you join at once."
            )
        )
        if person.type != UserType.AGENT:
            found.append(_("Your account then becomes an agent's."))
        return found

    @operation()
    def act(self, full_name: str = "") -> Any:
        person = self.request.person
        if full_name:
            accounts.change_profile(actor=person, full_name=full_name)
        join_requests.ask_to_join(
            actor=person, token=self.link.token, policy_url=settings.PIN_PRIVACY_URL
        )
        return _("Your request is sent.")


@post_only
def withdraw(request: PortalRequest, request_id: UUID) -> HttpResponse:
    join_requests.withdraw_request(actor=request.person, request_id=request_id)
    messages.success(request, _("Your request is withdrawn."))
    return redirect(url("home"))
