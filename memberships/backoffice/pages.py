"""The two kinds of page: one that shows, and one whose form calls an operation."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.generic import FormView, TemplateView
from django_stubs_ext import StrOrPromise

from memberships.backoffice.forms import Form
from memberships.backoffice.parts import Link, Panel, url
from memberships.backoffice.site import NOBODY, AdminRequest, site
from memberships.errors import Refusal
from memberships.errors.counts import count_conflict


class Page(TemplateView):
    template_name = "backoffice/page.html"
    request: AdminRequest
    needs = NOBODY
    title: StrOrPromise = ""
    icon = ""
    """For a page in the menu."""

    def setup(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.load(**kwargs)

    def load(self, *args: Any, **ids: Any) -> None:
        """Fetch what the URL names, within `request.agency`, or raise `NotFound`."""

    def intro(self) -> Sequence[StrOrPromise]:
        return ()

    def buttons(self) -> Sequence[Link]:
        return ()

    def panels(self) -> Sequence[Panel]:
        return ()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        parts = {"intro": self.intro(), "buttons": self.buttons(), "panels": self.panels()}
        context = {**site.each_context(self.request), "title": self.title, **parts}
        return super().get_context_data(**context | kwargs)


class ActionPage(Page, FormView):
    """GET asks, and POST acts. A refusal shows the form again, with what was typed."""

    form_class: type[Form] = Form
    submit: StrOrPromise = ""
    is_dangerous = False
    returns_to = "index"

    def act(self, *args: Any, **cleaned: Any) -> StrOrPromise | HttpResponse:
        """Returns what to tell the user on the page they go back to, or another answer."""
        raise NotImplementedError

    def back_url(self) -> str:
        return url(self.returns_to)

    def explain(self, refusal: Refusal) -> str:
        return str(refusal)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        self.form = kwargs.pop("form", None) or self.get_form()
        return super().get_context_data(form=self.form, back_url=self.back_url(), **kwargs)

    def form_valid(self, form: Form) -> HttpResponse:
        try:
            outcome = self.act(**form.cleaned_data)
        except Refusal as refusal:
            count_conflict(refusal)
            form.add_error(None, self.explain(refusal))
            return self.form_invalid(form)
        if isinstance(outcome, HttpResponse):
            return outcome
        messages.success(self.request, outcome)
        return redirect(self.back_url())

    def show(self, *panels: Panel, **context: Any) -> HttpResponse:
        """Answer with results in place of the form."""
        page = {**site.each_context(self.request), "title": self.title, "panels": panels}
        return self.render_to_response({**page, "view": self, **context})
