"""The site: who gets in, which agency a request is about, and what other contexts may add."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views import View
from django_stubs_ext import StrOrPromise
from unfold.sites import UnfoldAdminSite

from memberships import access
from memberships.backoffice.parts import Link, Panel
from memberships.errors import NotFound, PermissionDenied, Refusal
from memberships.models import Company, User
from memberships.models.company import DEFAULT_TIME_ZONE

# What a page may need, besides a permission in the agency.
PUBLIC, SIGNED_IN, OPERATOR = "public", "signed in", "operator"
SESSION_KEY = "agency"
_RARELY_NEEDED = ("memberships_auditentry_changelist", "own_settings")

V = TypeVar("V", bound=type[View])


class AdminRequest(HttpRequest):
    user: User
    agencies: list[Company]
    """Those that the user manages."""
    agency: Company
    """The one in the URL, else the one chosen. A page that needs no agency may have None."""
    rights: frozenset[str]


@dataclass(frozen=True)
class Section:
    title: StrOrPromise
    icon: str
    url_name: str
    needs: str


class BackOffice(UnfoldAdminSite):
    def __init__(self) -> None:
        super().__init__("admin")
        self.routes: list[URLPattern] = []
        self.sections: list[Section] = []
        self.attention: list[Callable[[AdminRequest], Iterable[Link]]] = []
        """For the home page."""
        self.agent_panels: list[Callable[[AdminRequest, User], Panel]] = []
        self.count_live_deals: Callable[[UUID, Collection[UUID]], Mapping[UUID, int]] | None = None

    def page(self, route: str, name: str, *, icon: str = "") -> Callable[[V], V]:
        """Register a view. With an icon it gets a line in the sidebar."""

        def register(view: Any) -> Any:
            self.add(route, name, view.as_view(), view.needs)
            if icon:
                self.sections.append(Section(view.title, icon, name, view.needs))
            return view

        return register

    def add(self, route: str, name: str, view: Callable[..., Any], needs: str) -> None:
        guarded = view if needs == PUBLIC else self.admin_view(self._scoped(view, needs))
        self.routes.append(path(route, guarded, name=name))

    def get_urls(self) -> list[URLPattern]:
        """Only what was added here. Django's own look-up and redirect views are not mounted."""
        return self.routes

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
        def group(title: str, sections: list[Section]) -> dict[str, Any]:
            links = [(section, reverse(f"admin:{section.url_name}")) for section in sections]
            items = [
                {
                    **vars(section),
                    "link": link,
                    "active": link == request.path,
                    "has_permission": True,
                }
                for section, link in links
            ]
            return {"title": title, "items": items}

        held = {SIGNED_IN, *getattr(request, "rights", ())}
        own = sorted(self.sections, key=lambda section: section.url_name in _RARELY_NEEDED)
        groups = [group("", [section for section in own if section.needs in held])]
        if request.user.is_superuser:
            groups.append(group(_("Platform"), [s for s in self.sections if s.needs == OPERATOR]))
        return groups

    def _scoped(self, view: Callable[..., Any], needs: str) -> Callable[..., HttpResponse]:
        @wraps(view)
        def scoped(request: AdminRequest, **ids: Any) -> HttpResponse:
            named = ids.pop("company_id", None)
            agency = _find_agency(request, named)
            request.agency = agency  # type: ignore[assignment]
            request.rights = access.permissions(request.user, agency.id) if agency else frozenset()
            with timezone.override(agency.zone if agency else DEFAULT_TIME_ZONE):
                try:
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


def _find_agency(request: AdminRequest, named: UUID | None) -> Company | None:
    """A form names its agency in its URL, so a switch in another tab cannot misdirect it."""
    wanted = str(named or request.session.get(SESSION_KEY, ""))
    if request.user.is_superuser and wanted:
        return Company.objects.filter(id=wanted).first()
    managed = {str(agency.id): agency for agency in request.agencies}
    return managed.get(wanted) if named or wanted in managed else next(iter(managed.values()), None)


site = BackOffice()
