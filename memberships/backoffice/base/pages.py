"""The base classes of pages: `Page` shows data, and `ActionPage`'s form calls an operation."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.generic import TemplateView
from django_stubs_ext import StrOrPromise

from memberships import access, queries
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.site import NOBODY, AdminRequest, site
from memberships.backoffice.base.targets import Target
from memberships.counters import count_conflict
from memberships.errors import CompanySuspended, Refusal
from memberships.operations.shared.locks import lock_company
from memberships.pages.addresses import way_back
from memberships.pages.form_page import FormPage
from memberships.vocabulary import CompanyStatus


class Page(TemplateView):
    template_name = "backoffice/page.html"
    request: AdminRequest
    needs = NOBODY
    title: StrOrPromise = ""
    about: Target | None = None
    """The kind of object that the URL names. `load` fetches that object as `target`."""
    target: Any

    def dispatch(self, request: Any, *args: Any, **ids: Any) -> HttpResponseBase:
        self.load(**ids)
        return self.detour() or super().dispatch(request, *args, **ids)

    def load(self, *args: Any, **ids: Any) -> None:
        """Fetch what the address names, within the caller's rights, or raise `NotFound`."""
        if self.about and self.about.rows:
            [id_] = ids.values()
            self.target = queries.one(self.about.rows(self.request.rights).filter(id=id_))
            self.title = f"{self.title}: {self.about.name(self.target)}"

    def detour(self) -> HttpResponse | None:
        """Return a redirect to send in place of this page, or None. It is called after `load`."""
        return None

    def intro(self) -> Sequence[StrOrPromise]:
        return ()

    def buttons(self) -> Sequence[Link]:
        return ()

    def panels(self) -> Sequence[Panel]:
        return ()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        if "obstacle" not in kwargs:
            parts = {"intro": self.intro(), "buttons": self.buttons(), "panels": self.panels()}
        context = {**site.each_context(self.request), "title": self.title, **parts}
        context["way_back"] = way_back(self.request)
        return super().get_context_data(**context | kwargs)


class ActionPage(FormPage, Page):
    form_class: type[Form] = Form
    returns_to = "index"

    def lock(self, **ids: Any) -> None:
        """Lock the page's target.

        A page that has no target but sets `edits` locks and reloads the user, and the agency if the
        URL names one.
        """
        request = self.request
        if self.about:
            self.about.lock(request.caller, request.agency and request.agency.id, *ids.values())
        elif self.edits:
            request.user = access.lock_actor(request.caller)[request.caller.id]
            request.agency = request.agency and lock_company(request.agency.id)

    def consequences(self) -> Sequence[StrOrPromise]:
        """Return sentences about what the action does, to show just above the submit button.

        Use it rather than `intro` when the form's fields should come first.
        """
        return ()

    def if_suspended(self) -> StrOrPromise | None:
        """Return the obstacle of a page that takes someone on, if the agency is not active."""
        is_active = self.request.agency.status == CompanyStatus.ACTIVE
        return None if is_active else CompanySuspended.title

    def back_url(self) -> str:
        return site.address(self.returns_to, self.request.agency)

    def get_success_url(self) -> str:
        agency = self.request.agency
        if agency and access.VIEW_OFFICE not in access.rights_of(self.request.caller, agency.id):
            return url("index")  # They have just given up their own rights here.
        return super().get_success_url()


class TickedPage(ActionPage):
    """An action page for the rows that were ticked in a list."""

    most = 100
    claims_token = True

    def find(self, ids: list[UUID]) -> Iterable[Any]:
        """Return the rows with these ids, leaving out any that are not the agency's."""
        raise NotImplementedError

    def load(self) -> None:
        self.posted_ids = self.request.POST.getlist("id")
        ids = self.request.GET.getlist("id") or self.posted_ids
        self.has_too_many = len(ids) > self.most
        try:
            self.ticked = [] if self.has_too_many else list(self.find(list(map(UUID, ids))))
        except ValueError:
            self.ticked = []

    def detour(self) -> HttpResponse | None:
        if self.ticked:
            return None
        too_many, none = _("Tick at most %d rows at once."), _("First tick some rows in the list.")
        messages.warning(self.request, too_many % self.most if self.has_too_many else none)
        return redirect(self.get_success_url())

    @property
    def is_opening(self) -> bool:
        """Return whether this POST only opens the page.

        A long list posts its ticked ids, since they would not fit in a URL.
        """
        return "ticks_only" in self.request.POST

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | (
            {"data": None, "files": None} if self.is_opening else {}
        )

    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.get(request) if self.is_opening else super().post(request, *args, **kwargs)

    def each(
        self, rows: Iterable[Any], step: Callable[[Any], object], name: Callable[[Any], object]
    ) -> int:
        """Call `step` for each row, and return how many succeeded.

        Each refusal is shown to the user as an error message.
        """
        done = 0
        for row in rows:
            try:
                step(row)
                done += 1
            except Refusal as refusal:
                count_conflict(refusal)
                messages.error(self.request, f"{name(row)}: {self.explain(refusal)}")
        return done
