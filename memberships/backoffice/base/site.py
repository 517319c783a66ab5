"""The site: who gets in, which agency a request is about, and the menu."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from types import ModuleType
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.translation import gettext as _
from unfold.sites import UnfoldAdminSite

from memberships import access, jobs
from memberships.access import Caller, Rights
from memberships.auth.permissions import ANYONE
from memberships.backoffice.base import shown_once
from memberships.backoffice.base.components import in_same_tab, url
from memberships.backoffice.base.places import Item, Place
from memberships.errors import NotFound, PermissionDenied, Refusal
from memberships.models import Company, User
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.pages import oidc_session
from memberships.pages.addresses import this_page, way_back
from memberships.pages.once import acts_once
from memberships.vocabulary import JobKind

# What a page may need, besides a permission in the agency.
PUBLIC, SIGNED_IN, OPERATOR = ANYONE, "signed in", "operator"
NOBODY = ""
"""The default value of `needs`, which refuses everyone."""
SESSION_KEY = "agency"
AGENCY = "agency/<uuid:company_id>"
"""The route prefix of every page about an agency."""
_LONGEST_WAY_BACK = 2000
_NO_RIGHTS = Rights(UUID(int=0), frozenset())


class AdminRequest(HttpRequest):
    user: User
    caller: Caller
    agencies: list[Company]
    """The agencies that the user manages."""
    agency: Company
    """The agency that the URL names. It is None on a page whose URL names none."""
    rights: Rights
    """The caller's rights in `agency`."""
    tab_agency: Company | None
    """The agency that the menu is for: `agency`, or else the one this browser tab was last in."""


class BackOffice(UnfoldAdminSite):
    def route(self, pattern: str, page: Any, name: str, *, needs: str = NOBODY) -> URLPattern:
        """Return the URL pattern for a page class or a plain view, with its access check.

        A page class declares its own `needs`. For a plain view, pass `needs` here.
        """
        view = page.as_view() if hasattr(page, "as_view") else page
        needs = needs or getattr(page, "needs", NOBODY)
        guarded: Any = view if needs == PUBLIC else acts_once(self._signed_in(view, needs))
        guarded.page, guarded.needs = page, needs
        return path(pattern, guarded, name=name)

    def get_urls(self) -> list[URLPattern]:
        """Return the back-office's routes, without Django's own look-up and redirect views."""
        return _wiring().urlpatterns

    def has_permission(self, request: Any) -> bool:
        if not request.user.is_active:
            return False
        if not hasattr(request, "agencies"):
            request.caller = oidc_session.caller(request, "admin", request.user)
            request.agencies = list(access.managed_companies(request.user))
        return request.user.is_superuser or bool(request.agencies)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def get_log_entries(self, request: HttpRequest) -> list[Any]:
        return []

    def address(self, name: str, agency: Company | None, **query: str) -> str:
        """Return the URL of a page whose route takes no id, or only the agency's."""
        ids = [agency.id] if agency and self._routes[name].pattern.converters else []
        return url(name, *ids, **query)

    def each_context(self, request: Any) -> dict[str, Any]:
        if not hasattr(request, "rights"):
            return {}
        context = self._navigation(request) | {
            "here": _here(request),
            "secrets": shown_once.on_this_page(request),
        }
        if request.agency and request.agency.closed_at:
            return context | {"closing": jobs.of(JobKind.CLOSING, request.agency.id).first()}
        return context

    def _navigation(self, request: Any) -> dict[str, Any]:
        """Return the context for the menu, the search and, if the page is one of several, tabs."""
        agency, rights, match = request.tab_agency, request.rights, request.resolver_match
        if agency and request.agency is None:
            rights = access.rights_of(request.caller, agency.id)
        held = {SIGNED_IN, *rights.permissions, *([OPERATOR] if request.user.is_superuser else [])}
        menu = [
            [item for place in group if (item := self._item(request, place, held))]
            for group in _wiring().MENU
        ]
        found: dict[str, Any] = {"menu": [group for group in menu if group]}
        if access.VIEW_OFFICE in rights:
            found["search_url"] = url("search", agency.id)
        if match.url_name == getattr(match.func, "tab", None):
            items = (item for group in menu for item in group)
            found["place"] = next(
                (each for each in items if each.is_current and each.tabs[1:]), None
            )
        return found

    def _item(self, request: Any, place: Place, held: set[str]) -> Item | None:
        """Return the menu item for a place, or None if it is hidden or has no tabs to show.

        Tabs that are switched off, or that the user may not open, are left out.
        """
        agency, here, tabs = request.tab_agency, _here(request), []
        current = getattr(request.resolver_match.func, "tab", None)
        for tab in place.tabs:
            view: Any = tab.route in self._routes and self._routes[tab.route].callback
            if view and view.needs in held:
                link = in_same_tab(self.address(tab.route, agency, **tab.query), here)
                tabs.append(Item(tab.title or view.page.title, link, tab.route == current))
        is_current = any(tab.route == current for tab in place.tabs)
        if not tabs or (agency and place.is_hidden(agency) and not is_current):
            return None
        return Item(place.title, tabs[0].link, is_current, place.icon, tabs)

    @property
    def _routes(self) -> dict[str | None, URLPattern]:
        return _by_name(*self.get_urls())

    def _signed_in(self, view: Callable[..., Any], needs: str) -> Callable[..., HttpResponse]:
        """Wrap a view so that it sends anyone who is not signed in to the sign-in page.

        Django's own check would afterwards return to the requested URL, which for a POST-only
        button has no page. This one returns to the page that the button was on.
        """
        checked = self.admin_view(self._scoped(view, needs))

        @wraps(checked)
        def signed_in(request: HttpRequest, **ids: Any) -> HttpResponse:
            if self.has_permission(request):
                return checked(request, **ids)
            return redirect_to_login(this_page(request), url("login"))

        return signed_in

    def _scoped(self, view: Callable[..., Any], needs: str) -> Callable[..., HttpResponse]:
        @wraps(view)
        def scoped(request: AdminRequest, **ids: Any) -> HttpResponse:
            named = ids.pop("company_id", None)
            agency = _find_agency(request, named) if named else None
            request.agency = agency  # type: ignore[assignment]
            request.rights = access.rights_of(request.caller, agency.id) if agency else _NO_RIGHTS
            request.tab_agency = tab = agency or _tab_agency(request)
            with timezone.override(tab.zone if tab and needs != OPERATOR else DEFAULT_TIME_ZONE):
                try:
                    if named and agency is None:
                        raise NotFound
                    response = _turn_away(request, needs) or view(request, **ids)
                    if named and request.session.get(SESSION_KEY) != str(named):
                        request.session[SESSION_KEY] = str(named)
                    if isinstance(response, HttpResponseRedirect):
                        response["Location"] = in_same_tab(response.url, _here(request))
                except Refusal as refusal:
                    context = {**self.each_context(request), "title": refusal.title}
                    context |= {
                        "obstacle": str(refusal),
                        "back_url": way_back(request) or in_same_tab(url("index"), _here(request)),
                    }
                    response = TemplateResponse(
                        request, "backoffice/page.html", context, status=refusal.status
                    )
                return response.render() if isinstance(response, TemplateResponse) else response

        return scoped


def _wiring() -> ModuleType:
    return import_module(settings.BACKOFFICE_URLCONF)


def _here(request: AdminRequest) -> str:
    """Return this page's URL, naming the browser tab's agency even if the request did not."""
    here = this_page(request)
    here = here if len(here) < _LONGEST_WAY_BACK else here.partition("?")[0]
    return in_same_tab(here, url("home", request.tab_agency.id)) if request.tab_agency else here


def _tab_agency(request: AdminRequest) -> Company | None:
    """Return the browser tab's agency, for a page whose path names none.

    That is the one in the query string, or else the one last opened, or else the user's first. The
    agency in the session decides nothing but this default.
    """
    for named in (request.GET.get("agency"), request.session.get(SESSION_KEY)):
        with suppress(ValueError):
            if named and (agency := _find_agency(request, UUID(named))):
                return agency
    return next(iter(request.agencies), None)


def _find_agency(request: AdminRequest, company_id: UUID) -> Company | None:
    if request.user.is_superuser:
        return Company.objects.filter(id=company_id).first()
    return next((agency for agency in request.agencies if agency.id == company_id), None)


def _turn_away(request: AdminRequest, needs: str) -> HttpResponse | None:
    if needs == SIGNED_IN or needs in request.rights:
        return None
    if needs != NOBODY and access.lacks_second_factor(
        request.caller, request.agency.id if request.agency else None
    ):
        messages.warning(request, _("This needs a second factor. Set one up to go on."))
        return redirect("admin:second_factor")
    if needs != OPERATOR:
        raise PermissionDenied
    access.require_operator(request.caller)
    return None


@cache
def _by_name(*routes: URLPattern) -> dict[str | None, URLPattern]:
    return {route.name: route for route in routes}


site = BackOffice("admin")
