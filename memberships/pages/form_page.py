"""A form acts on what it showed, and says its side effects before the button."""

import html
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from uuid import UUID

import msgspec
from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.html import conditional_escape, strip_tags
from django.utils.translation import gettext as _
from django.views.generic import FormView
from django_stubs_ext import StrOrPromise

from memberships import identifiers
from memberships.counters import count_conflict
from memberships.errors import Refusal, SecondFactorRequired
from memberships.lib.formats import NOTHING
from memberships.operations.shared.atomic import operation
from memberships.pages import slips
from memberships.pages.addresses import way_back

_REPEATED_WARNINGS = 3
"""How many new warnings are repeated at the top of the page, as they may be out of sight below."""


class Shown(msgspec.Struct):
    """What a page showed. It travels in its form, in a hidden input."""

    revision: str
    facts: dict[str, str]
    values: dict[str, str]
    warnings: list[str]


def named_ids(request: HttpRequest) -> set[UUID]:
    """Return every id that a request names: in its path, its `id` parameters and its POST data."""
    posted = (value for _name, values in request.POST.lists() for value in values)
    return identifiers.ids_in(" ".join([request.path, *request.GET.getlist("id"), *posted]))


def next_step(message: StrOrPromise) -> ValidationError:
    """Return a form error that is shown as a notice, since nobody has done anything wrong."""
    return ValidationError(message, code="next_step")


def as_error(refusal: Refusal) -> ValidationError:
    is_next_step = isinstance(refusal, SecondFactorRequired)
    return next_step(str(refusal)) if is_next_step else ValidationError(str(refusal))


class FormPage(FormView):
    """A page that shows a form on GET, and acts on POST.

    A refusal shows the form again, with what was typed.
    """

    submit: StrOrPromise = ""
    is_dangerous = False
    edits = False
    """Whether its initial values are stored ones, which someone else may change meanwhile."""
    adds = False
    """Whether each press creates a new object. If so, repeated input gets a warning first."""
    claims_token = False
    """Whether the form's token is recorded first, and the page then acts outside any transaction.

    Set it on a page that sends an SMS or takes a step for each of many rows, so that no lock is
    held meanwhile. `lock` is then not called.
    """

    def dispatch(self, request: HttpRequest, *args: Any, **ids: Any) -> HttpResponseBase:
        if request.method == "POST" and not self.claims_token:
            with operation():
                self.lock(**ids)
        return super().dispatch(request, *args, **ids)

    def lock(self, **ids: Any) -> None:
        """Take the locks that the operation will take first, before the page reads anything.

        The data that is compared with what the form showed then cannot change before `act` runs.
        """
        raise NotImplementedError

    def act(self, *args: Any, **cleaned: Any) -> StrOrPromise | HttpResponse:
        """Carry out the action, and return a success message for the next page, or a response."""
        raise NotImplementedError

    def back_url(self) -> str:
        raise NotImplementedError

    def obstacle(self) -> StrOrPromise | None:
        """Return why this cannot be done now, if so. The page shows that in place of the form."""
        return None

    def facts(self) -> Mapping[Any, object]:
        """Return the values that the action relies on, by label.

        If one has changed since the form was shown, nothing is done.
        """
        return {}

    def revision(self) -> object:
        """Return a value, such as an ETag, that reveals a change which `facts` would not show."""
        return ""

    def warnings(self, chosen: Mapping[str, Any]) -> Iterable[StrOrPromise]:
        """Return the side effects of acting with these values.

        If the form did not show one of them, nothing is done until the user presses again.
        """
        return ()

    def explain(self, refusal: Refusal) -> str:
        return str(refusal)

    def get_success_url(self) -> str:
        return way_back(self.request) or self.back_url()

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if self.obstacle():
            return self.render_to_response(self.get_context_data())
        return super().post(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context: dict[str, Any] = {"back_url": way_back(self.request) or self.back_url()}
        if obstacle := self.obstacle():
            self.form: Any = None
            return super().get_context_data(
                **context | kwargs | {"form": None, "obstacle": obstacle}
            )
        self.form = kwargs.pop("form", None) or self.get_form()
        now = self._showing(self.form)
        context |= {"shown": json.dumps(msgspec.structs.asdict(now)), "warnings": now.warnings}
        return super().get_context_data(form=self.form, **context | kwargs)

    def form_invalid(self, form: Any) -> HttpResponse:
        self._catch_up(form)
        return super().form_invalid(form)

    def form_valid(self, form: Any) -> HttpResponse:
        if self._catch_up(form):
            return super().form_invalid(form)
        try:
            outcome = self.act(**form.cleaned_data)
        except Refusal as refusal:
            count_conflict(refusal)
            form.add_error(None, self.explain(refusal))
            return super().form_invalid(form)
        if self.adds:
            slips.remember(self.request)
        if isinstance(outcome, HttpResponse):
            return outcome
        messages.success(self.request, outcome)
        return redirect(self.get_success_url())

    def _showing(self, form: Any) -> Shown:
        chosen = getattr(form, "cleaned_data", form.initial)
        edited = form.initial.keys() & form.fields.keys() if self.edits else ()
        warnings = [*self.warnings(chosen), *slips.far_dates(form)]
        warnings += slips.repeated(self.request) if self.adds else []
        return Shown(
            str(self.revision()),
            {_plain(label): _plain(value) for label, value in self.facts().items()},
            {n: str(form.fields[n].prepare_value(form.initial[n]) or "") for n in sorted(edited)},
            [str(warning) for warning in warnings],
        )

    def _catch_up(self, form: Any) -> bool:
        """Add a form error if anything has changed, or a warning is new, since the form was shown.

        Return whether an error was added.
        """
        try:
            then = msgspec.json.decode(self.request.POST.get("shown", ""), type=Shown)
        except msgspec.DecodeError:  # The form did not post what it showed.
            return False
        now = self._showing(form)
        changes = [*_changes(then.facts, now.facts), *_rebase(form, then.values, now.values)]
        if changes or then.revision != now.revision:
            lead = _("This has changed since you opened the page, so nothing was done.")
            form.add_error(None, " ".join([lead, *changes]))
        elif unseen := [each for each in now.warnings if each not in then.warnings]:
            lead = _("Nothing was done yet. Read the warning, and press again.")
            form.add_error(None, next_step(" ".join([lead, *unseen[:_REPEATED_WARNINGS]])))
        else:
            return False
        return True


def _plain(value: object) -> str:
    """Return a fact or its label as plain text, since it may contain markup."""
    return html.unescape(strip_tags(conditional_escape(value)))  # type: ignore[arg-type]


def _changes(then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for label, value in now.items():
        if then.get(label, value) != value:
            change = {"what": label, "old": then[label] or NOTHING, "new": value or NOTHING}
            yield _("%(what)s: it was “%(old)s”, and is now “%(new)s”.") % change


def _rebase(form: Any, then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    """Yield a message for each stored value that has changed since the form was shown.

    If the user left that field alone, it takes the new value, so a second press does not revert it.
    """
    form.data = form.data.copy()
    for name, value in now.items():
        if (old := then.get(name, value)) != value:
            field = form[name]
            if str(field.data or "").replace("\r", "") == old.replace("\r", ""):
                form.data[name] = value
            yield from _changes(
                {field.label: _worded(field, old)}, {field.label: _worded(field, value)}
            )


def _worded(field: forms.BoundField, value: str) -> str:
    if isinstance(field.field, forms.BooleanField):
        return _("Yes") if value else _("No")
    groups = getattr(field.field, "choices", ())
    pairs = [
        pair
        for key, label in groups
        for pair in (label if isinstance(label, list) else [(key, label)])
    ]
    return str(dict(pairs).get(value, value))
