"""The webhook pages, mounted twice: for an agency's heads, and for the platform's operators."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Min
from django.dispatch import receiver
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from consumers.webhooks import operations, retention, topics
from consumers.webhooks.models import Attempt, Delivery, Endpoint
from memberships import queries as identity
from memberships.access import MANAGE_MANAGERS
from memberships.backoffice import hooks
from memberships.backoffice.base import shown_once
from memberships.backoffice.base.components import Link, Panel, badge, beside, lines, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import AGENCY, OPERATOR, AdminRequest, site
from memberships.lib.formats import moment
from memberships.pages.fields import LineField

_SHOWN_ATTEMPTS = 100
_WHAT_IT_IS = _("A webhook calls your program each time that something happens.")
_WOUND_UP = _("It gets no event after the agency's closing, and is deleted once it has them all.")


def _state(endpoint: Endpoint) -> str:
    if not endpoint.works:
        return badge(_("Switched off") if endpoint.switched_off_at else _("Stopped"), "bad")
    if endpoint.is_down():
        return badge(_("Failing"), "bad")
    if endpoint.failing().exists() or endpoint.given_up().exists():
        return badge(_("Refuses some events"), "warn")
    return badge(_("Working"), "good") if endpoint.succeeded_at else badge(_("Not called yet"))


def _code(text: object) -> str:
    return format_html("<code>{}</code>", text)


def _small(text: object) -> str:
    return format_html("<small>{}</small>", _code(text))


def _described(topic: str) -> str:
    return format_html("<span>{} {}</span>", topics.in_words(topic), _small(topic))


def _event(delivery: Delivery) -> str:
    return lines([topics.in_words(delivery.topic), _small(delivery.message_id)])


def _result(attempt: Attempt) -> str:
    verdict = badge(_("Delivered"), "good") if attempt.succeeded else badge(_("Failed"), "bad")
    return beside([verdict, _code(attempt.status or attempt.error)])


class _Scoped(Page):
    def load(self, endpoint_id: UUID | None = None, **ids: Any) -> None:
        self.company_id = self.request.agency.id if self.request.agency else None
        self.endpoints = Endpoint.objects.filter(company_id=self.company_id)
        self.ids = {"actor": self.request.caller, "company_id": self.company_id, **ids}
        if endpoint_id:
            self.endpoint = identity.one(self.endpoints.filter(id=endpoint_id))
            self.ids["endpoint_id"] = endpoint_id
            self.title = ": ".join(
                map(str, filter(None, [getattr(self, "submit", ""), self.endpoint]))
            )
        if "delivery_id" in ids:
            identity.one(self.endpoint.deliveries.filter(id=ids["delivery_id"]))

    def address(self, name: str, *ids: object) -> str:
        return (
            url(name, self.company_id, *ids) if self.company_id else url(f"platform_{name}", *ids)
        )


class Webhooks(_Scoped):
    title = _("Webhooks")

    def intro(self) -> list[Any]:
        return [_WHAT_IT_IS]

    def buttons(self) -> list[Link]:
        return [Link(Add.submit, self.address("add_webhook"), "primary", returns=False)]

    def panels(self) -> list[Panel]:
        rows = [
            [
                Link(str(each), self.address("webhook", each.id), returns=False),
                ", ".join(map(topics.in_words, each.topics)),
                _state(each),
                moment(each.created_at),
            ]
            for each in self.endpoints.order_by("created_at")
        ]
        headings = [_("Title"), _("Topics"), _("Status"), _("When")]
        return [Panel(self.title, headings, rows, empty=_("None."))]


class Details(_Scoped):
    def intro(self) -> list[Any]:
        waiting = self.endpoint.deliveries.filter(attempt_at__isnull=False).count()
        about = format_html("{} {}", _state(self.endpoint), _code(self.endpoint.url))
        return [
            about,
            *map(_described, self.endpoint.topics),
            operations.obstacle_to_switching_on(self.endpoint)
            or _("Waiting to be sent: %d.") % waiting,
            *self._next_attempt(),
            *[_WOUND_UP] * bool(self.endpoint.closed_at),
        ]

    def _next_attempt(self) -> Iterator[Any]:
        retry = self.endpoint.failing().aggregate(at=Min("attempt_at"))["at"]
        if retry and self.endpoint.works:
            yield _("Next attempt: %s.") % moment(max(retry, self.endpoint.rests_until))

    def buttons(self) -> list[Link]:
        names = ["test_webhook" if self.endpoint.works else "switch_on_webhook", "renew_webhook"]
        if self.endpoint.works and self.endpoint.failing().exists():
            names.append("retry_webhook")
        if retention.is_expired(self.endpoint):
            names = []
        return [
            Link(
                page.submit,
                self.address(name, self.endpoint.id),
                "danger" * page.is_dangerous,
                returns=False,
            )
            for _path, page, name in _ACTIONS
            if name in (*names, "delete_webhook")
        ]

    def panels(self) -> list[Panel]:
        rows = [
            [moment(each.created_at), _event(each), self._resend(each)]
            for each in self.endpoint.given_up().order_by("-id")[:_SHOWN_ATTEMPTS]
        ]
        headings = [_("When"), _("What happened"), _("Actions")]
        given_up = [Panel(_("Refused, and no longer sent"), headings, rows)] if rows else []
        return [*given_up, self._attempts()]

    def _resend(self, delivery: Delivery) -> Link:
        address = self.address("resend_webhook", self.endpoint.id, delivery.id)
        return Link(_("Resend"), address, returns=False)

    def _attempts(self) -> Panel:
        made = Attempt.objects.filter(delivery__endpoint=self.endpoint).select_related("delivery")
        rows = [
            [
                moment(each.at),
                _event(each.delivery),
                _result(each),
                each.milliseconds,
                self._resend(each.delivery),
            ]
            for each in made.order_by("-id")[:_SHOWN_ATTEMPTS]
        ]
        headings = [
            _("When"),
            _("What happened"),
            _("Result"),
            _("Milliseconds"),
            _("Actions"),
        ]
        return Panel(_("The latest attempts"), headings, rows, empty=_("None."))


class _Action(_Scoped, ActionPage):
    operation: Any
    explanation: Any

    def back_url(self) -> str:
        return self.address("webhook", self.endpoint.id)

    def intro(self) -> list[Any]:
        return [self.explanation]

    def act(self, **values: Any) -> Any:
        if secret := self.operation(**self.ids):
            shown_once.keep(self.request, self.back_url(), shown_once.Kind.WEBHOOK, secret)
        return _("Done.")


class WebhookForm(Form):
    name = LineField(
        label=_("Title"), max_length=100, required=False, help_text=_("The program that it calls.")
    )
    url = LineField(label=_("Address"), max_length=2000, widget=forms.URLInput)
    wanted = forms.MultipleChoiceField(label=_("Topics"), widget=forms.CheckboxSelectMultiple)


class Add(_Action):
    title = submit = _("Add a webhook")
    form_class, adds = WebhookForm, True
    explanation = _("It gets the events from now on. Its secret is on the next page.")

    def back_url(self) -> str:
        return self.address("webhooks")

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        offered = topics.offered(to_agency=self.company_id is not None)
        form.fields["wanted"].choices = [(topic, _described(topic)) for topic in offered]
        return form

    def act(self, **values: Any) -> Any:
        endpoint, secret = operations.add(**self.ids, **values)
        address = self.address("webhook", endpoint.id)
        shown_once.keep(self.request, address, shown_once.Kind.WEBHOOK, secret)
        return redirect(address)


class _Sending(_Action):
    def obstacle(self) -> Any:
        is_off = _("This webhook is off, so nothing is sent to it. Switch it on first.")
        return None if self.endpoint.works else is_off


class SendTest(_Sending):
    submit, operation = _("Send a test event"), staticmethod(operations.send_test)
    explanation = _("Its attempt shows on the webhook's page in a few seconds.")


class Resend(SendTest):
    submit, operation = _("Resend"), staticmethod(operations.resend)  # type: ignore[assignment]


class RetryNow(_Sending):
    submit, operation = _("Retry now"), staticmethod(operations.retry_now)
    explanation = _("Every event that has failed is tried again at once, in its order.")


class Renew(_Action):
    submit, operation = _("Make a new secret"), staticmethod(operations.renew_secret)
    explanation = _("For 24 hours, each call is signed with the old secret too.")


class SwitchOn(_Action):
    submit, operation = _("Switch it on"), staticmethod(operations.switch_on)
    explanation = _("It becomes yours, and the events that it has kept are sent.")

    def obstacle(self) -> Any:
        return operations.obstacle_to_switching_on(self.endpoint)


class Delete(_Action):
    submit, is_dangerous, operation = _("Delete the webhook"), True, staticmethod(operations.delete)
    explanation = _("The events that are waiting for it are never sent, and no exit waits for it.")

    def get_success_url(self) -> str:
        return self.address("webhooks")


@receiver(hooks.integrations)
def _integration(company_id: UUID, **kwargs: Any) -> Iterator[tuple[Link, Any, int]]:
    count = Endpoint.objects.filter(company_id=company_id).count()
    yield Link(Webhooks.title, url("webhooks", company_id)), _WHAT_IT_IS, count


@receiver(hooks.made_by_head)
def _made_by_head(
    company_id: UUID, user_id: UUID, since: datetime | None, **kwargs: Any
) -> list[str]:
    theirs = Endpoint.objects.filter(company_id=company_id, created_by=user_id)
    theirs = theirs.filter(vouched_at__gte=since) if since else theirs
    return [
        _("the webhook “%s”") % (each.name or each.host) for each in theirs.order_by("created_at")
    ]


@receiver(hooks.restore_panels)
def _restore_panel(request: AdminRequest, **kwargs: Any) -> Iterator[Panel]:
    agency = request.agency
    rows = [
        [
            lines([each, _small(each.url)]),
            moment(each.created_at),
            Link(Delete.submit, url("delete_webhook", agency.id, each.id)),
        ]
        for each in operations.endpoints(request.caller, agency.id).order_by("created_at")
    ]
    yield Panel(Webhooks.title, [_("Title"), _("When"), _("Actions")], rows, empty=_("None."))


_ONE = "<uuid:endpoint_id>"
_ACTIONS: list[tuple[str, Any, str]] = [
    (f"{_ONE}/retry/", RetryNow, "retry_webhook"),
    (f"{_ONE}/test/", SendTest, "test_webhook"),
    (f"{_ONE}/switch-on/", SwitchOn, "switch_on_webhook"),
    (f"{_ONE}/secret/", Renew, "renew_webhook"),
    (f"{_ONE}/delete/", Delete, "delete_webhook"),
    (f"{_ONE}/resend/<int:delivery_id>/", Resend, "resend_webhook"),
    ("new/", Add, "add_webhook"),
]


def _routes(start: str, prefix: str, needs: str) -> list[URLPattern]:
    pages = [("", Webhooks, "webhooks"), (f"{_ONE}/", Details, "webhook"), *_ACTIONS]
    return [
        site.route(f"{start}webhooks/{path}", page, prefix + name, needs=needs)
        for path, page, name in pages
    ]


urlpatterns = [
    *under("integrations", *_routes(f"{AGENCY}/", "", MANAGE_MANAGERS)),
    *under("platform_webhooks", *_routes("", "platform_", OPERATOR)),
]
