"""The site: who gets in, which agency a request is about, and the sidebar."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access
from memberships.backoffice.deprecated import Section, SelfRegistering, V  # noqa: F401
from memberships.errors import NotFound, PermissionDenied, Refusal
from memberships.models import Company, User
from memberships.models.company import DEFAULT_TIME_ZONE

# What a page may need, besides a permission in the agency.
PUBLIC, SIGNED_IN, OPERATOR = "public", "signed in", "operator"
NOBODY = ""
"""What a page needs until it says otherwise."""
SESSION_KEY = "agency"


class AdminRequest(HttpRequest):
    user: User
    agencies: list[Company]
    """Those that the user manages."""
    agency: Company
    """The one in the URL, else the one chosen. A page that needs no agency may have None."""
    rights: frozenset[str]


class BackOffice(SelfRegistering):
    def route(self, pattern: str, page: Any, name: str, *, needs: str = NOBODY) -> URLPattern:
        """Give an address to a page, which says what it `needs`, or to a plain view."""
        view = page.as_view() if hasattr(page, "as_view") else page
        needs = needs or getattr(page, "needs", NOBODY)
        guarded = view if needs == PUBLIC else self.admin_view(self._scoped(view, needs))
        guarded.page, guarded.needs = page, needs
        return path(pattern, guarded, name=name)

    def get_urls(self) -> list[URLPattern]:
        """Django's own look-up and redirect views are not mounted."""
        return [*_wiring().urlpatterns, *self.routes]

    def has_permission(self, request: Any) -> bool:
        if not request.user.is_active:
            return False
        if not hasattr(request, "agencies"):
            request.agencies = list(access.managed_companies(request.user))
        return request.user.is_superuser or bool(request.agencies)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def get_log_entries(self, request: HttpRequest) -> list[Any]:
        return []

    def get_sidebar_list(self, request: Any) -> list[dict[str, Any]]:
        """The menu, less the pages that are switched off or that this person may not open."""
        held = {SIGNED_IN, *getattr(request, "rights", ())}
        if request.user.is_superuser:
            held.add(OPERATOR)
        views: dict[str | None, Any] = {route.name: route.callback for route in self.get_urls()}

        def item(section: Section) -> dict[str, Any]:
            link = reverse(f"admin:{section.url_name}")
            return {
                **vars(section),
                "link": link,
                "active": link == request.path,
                "has_permission": True,
            }

        groups = [
            (
                title,
                [
                    Section(views[n].page.title, views[n].page.icon, n, views[n].needs)
                    for n in names
                    if n in views
                ],
            )
            for title, names in _wiring().MENU
        ]
        return [
            {"title": title, "items": items}
            for title, sections in [*groups, ("", self.sections)]
            if (items := [item(section) for section in sections if section.needs in held])
        ]

    def _scoped(self, view: Callable[..., Any], needs: str) -> Callable[..., HttpResponse]:
        @wraps(view)
        def scoped(request: AdminRequest, **ids: Any) -> HttpResponse:
            named = ids.pop("company_id", None)
            agency = _find_agency(request, named)
            request.agency = agency  # type: ignore[assignment]
            request.rights = access.permissions(request.user, agency.id) if agency else frozenset()
            with timezone.override(agency.zone if agency else DEFAULT_TIME_ZONE):
                try:
                    if needs == NOBODY:
                        raise PermissionDenied
                    if needs == OPERATOR:
                        access.require_operator(request.user)
                    if named and agency is None:
                        raise NotFound
                    if needs not in (OPERATOR, SIGNED_IN, *request.rights):
                        if agency:
                            raise PermissionDenied
                        if request.path != reverse("admin:index"):
                            messages.info(request, _("Open an agency first."))
                        return redirect("admin:memberships_company_changelist")
                    response = view(request, **ids)
                except Refusal as refusal:
                    context = {**self.each_context(request), "title": refusal.title}
                    context["intro"] = [str(refusal)]
                    response = TemplateResponse(
                        request, "backoffice/page.html", context, status=refusal.status
                    )
                return response.render() if isinstance(response, TemplateResponse) else response

        return scoped


def _wiring() -> ModuleType:
    return import_module(settings.BACKOFFICE_URLCONF)


def _find_agency(request: AdminRequest, named: UUID | None) -> Company | None:
    """A form names its agency in its URL, so a switch in another tab cannot misdirect it."""
    wanted = str(named or request.session.get(SESSION_KEY, ""))
    if request.user.is_superuser and wanted:
        return Company.objects.filter(id=wanted).first()
    managed = {str(agency.id): agency for agency in request.agencies}
    return managed.get(wanted) if named or wanted in managed else next(iter(managed.values()), None)


site = BackOffice()
