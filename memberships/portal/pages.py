"""The portal's two kinds of page, and the guard that each goes behind."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.generic import TemplateView
from django_stubs_ext import StrOrPromise

from memberships import access, limits
from memberships.auth.sessions import PORTAL_USER
from memberships.errors import Refusal
from memberships.models import User
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.pages.addresses import this_page
from memberships.pages.form_page import FormPage
from memberships.pages.hooks import collect
from memberships.pages.once import acts_once
from memberships.portal import hooks, session
from memberships.portal.hooks import Link


class PortalRequest(HttpRequest):
    person: User


def url(name: str, *args: object) -> str:
    return reverse(f"me:{name}", args=args)


def frame(person: User | None, path: str = "") -> dict[str, Any]:
    """Return the context of the layout that every page shares, such as the menu.

    A page that is under no other item of the menu is under Home.
    """
    menu = []
    if person:
        menu = [
            Link(_("Home"), url("home"), icon="home"),
            Link(_("My record"), url("record"), icon="list"),
            *collect(hooks.menu_links, person=person),
            Link(_("Account"), url("account"), icon="person"),
        ]
    section = next((link for link in reversed(menu) if path.startswith(link.url)), None)
    return {
        "person": person,
        "menu": menu,
        "section": section,
        "privacy_url": settings.PIN_PRIVACY_URL,
    }


def refusal_page(request: HttpRequest, person: User | None, refusal: Refusal) -> HttpResponse:
    context = {"title": refusal.title, "obstacle": str(refusal), "back_url": url("home")}
    return render(request, "portal/form.html", frame(person) | context, status=refusal.status)


def signed_in(view: Callable[..., Any]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: PortalRequest, **ids: Any) -> HttpResponse:
        if (person := session.person(request)) is None:
            return redirect_to_login(this_page(request), url("home"))
        request.person = person
        with timezone.override(DEFAULT_TIME_ZONE):
            try:
                response = view(request, **ids)
            except Refusal as refusal:
                return refusal_page(request, person, refusal)
            return response.render() if hasattr(response, "render") else response

    return never_cache(_limit_outcomes(acts_once(guarded)))


def _limit_outcomes(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Rate-limit a signed-in person's POSTs.

    Each form that acts stores a row, and anyone with a phone can have an account.
    """

    @wraps(view)
    def limited(request: HttpRequest, **ids: Any) -> HttpResponse:
        if request.method == "POST" and PORTAL_USER in request.session:
            limits.count(limits.OUTCOMES_PER_USER, request.session[PORTAL_USER])
        return view(request, **ids)

    return limited


def route(pattern: str, page: Any, name: str) -> URLPattern:
    """Return the URL pattern of a page that needs a signed-in person."""
    view: Any = signed_in(page.as_view() if hasattr(page, "as_view") else page)
    view.needs = "a proven number"
    return path(pattern, view, name=name)


class Page(TemplateView):
    request: PortalRequest
    title: StrOrPromise = ""

    def dispatch(self, request: Any, *args: Any, **ids: Any) -> HttpResponseBase:
        self.load(**ids)
        return super().dispatch(request, *args, **ids)

    def load(self, *args: Any, **ids: Any) -> None:
        """Fetch the object that the URL names, or raise `NotFound` if it is not the person's."""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            **{**frame(self.request.person, self.request.path), "title": self.title, **kwargs}
        )


class ActionPage(FormPage, Page):
    template_name = "portal/form.html"
    form_class: type[forms.Form] = forms.Form
    returns_to = "home"

    def lock(self, **ids: Any) -> None:
        """Lock the person, which covers their account and anything of theirs that the URL names."""
        if ids or self.edits:
            self.request.person = access.lock_actor(self.request.person)[self.request.person.id]

    def intro(self) -> Sequence[StrOrPromise]:
        return ()

    def back_url(self) -> str:
        return url(self.returns_to)
