"""The operator's view of the event pipeline."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from consumers import runner, status
from consumers.definition import enabled
from consumers.integrity import IDENTITY
from consumers.models import DeadLetter
from consumers.webhooks.topics import in_words
from memberships import queries
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import OPERATOR, AdminRequest, site
from memberships.errors import ValidationFailed
from memberships.lib.formats import NOTHING, moment
from outbox import db
from outbox.models import StalledKey

LIST = "consumers_deadletter_changelist"
SILENT_SECONDS = 60
_SHOWN_KEYS = 50


def _seconds(value: float) -> str:
    return _("%d s") % value


def _unconfirmed_exits() -> Panel:
    late = queries.late_confirmations().select_related("membership__company")
    oldest = list(late.order_by("asked_at", "id")[: _SHOWN_KEYS + 1])
    rows = [
        [
            Link(
                moment(line.asked_at), url("exit", line.membership.company_id, line.membership_id)
            ),
            line.membership.company.name,
            badge(line.name, "bad"),
        ]
        for line in oldest[:_SHOWN_KEYS]
    ]
    return Panel(
        _("Exits not confirmed in five minutes"),
        [_("The exit"), _("Agency"), pgettext("program", "System")],
        rows,
        empty=_("None."),
        footer=_("Not shown: %d more.") % (late.count() - len(rows)) if oldest[len(rows) :] else "",
    )


class Pipeline(Page):
    needs = OPERATOR
    title = _("Event delivery")

    def panels(self) -> list[Panel]:
        state, now = status.read(), db.now()
        checks = {result.subject: result for result in state.integrity}

        def heartbeat(worker: str) -> str:
            if (at := state.beats[worker]) is None:
                return badge(_("Never ran"), "bad")
            if worker in state.troubles:
                return components.beside(
                    [badge(_("Refused"), "bad"), moment(at), state.troubles[worker]]
                )
            is_alive = (now - at).total_seconds() < SILENT_SECONDS
            verdict = badge(_("Working"), "good") if is_alive else badge(_("Silent"), "bad")
            return components.beside([verdict, components.whole(moment(at))])

        def drift(subject: str) -> str:
            if subject not in checks:
                return NOTHING
            return badge(checks[subject].problems, "bad" if checks[subject].problems else "good")

        outbox = [state.outbox.events, _seconds(state.outbox.seconds), state.stalled_keys]
        stalled = StalledKey.objects.order_by("-attempts", "id")[:_SHOWN_KEYS]
        return [
            _unconfirmed_exits(),
            Panel(
                _("Outbox"),
                [_("Waiting"), _("Oldest"), _("Stuck keys"), _("Publisher's heartbeat")],
                [[*outbox, heartbeat("publisher")]],
            ),
            Panel(
                _("Consumers"),
                [
                    _("Consumer"),
                    _("Waiting"),
                    _("Oldest"),
                    _("Heartbeat"),
                    _("Dead letters"),
                    _("Drift"),
                ],
                [
                    [
                        name,
                        lag.events,
                        _seconds(lag.seconds),
                        heartbeat(name),
                        components.link(state.dead_letters[name], url(LIST)),
                        drift(name),
                    ]
                    for name, lag in state.lags.items()
                ],
                empty=_("None."),
            ),
            Panel(
                _("Senders of messages and webhooks"),
                [_("Title"), _("Oldest"), _("Heartbeat")],
                [[name, _seconds(wait), heartbeat(name)] for name, wait in state.waits.items()],
                empty=_("None."),
            ),
            Panel(
                _("Timers"),
                [_("Heartbeat"), _("Broken invariants")],
                [[heartbeat("timers"), drift(IDENTITY)]],
            ),
            Panel(
                _("Stuck keys"),
                [_("Topic"), _("Key"), _("Attempts"), _("Error")],
                [[key.topic, key.key, key.attempts, key.error] for key in stalled],
                empty=_("None."),
            ),
        ]


class DeadLetters(ListAdmin):
    model = DeadLetter
    needs = OPERATOR
    title = _("Dead letters")
    empty_text = _("Every message has been applied.")
    ordering = ("id",)
    list_display = ("when", "consumer", "topic", "error", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return DeadLetter.objects.defer("value")

    @admin.display(description=_("When"))
    def when(self, row: DeadLetter) -> str:
        return moment(row.failed_at)

    @admin.display(description=_("Actions"))
    def choices(self, row: DeadLetter) -> list[Link]:
        return [
            Link(_("Retry"), url("retry_letter", row.id)),
            Link(_("Discard"), url("discard_letter", row.id)),
        ]


class _LetterPage(ActionPage):
    needs = OPERATOR
    title = _("Dead letter")
    returns_to = LIST

    def load(self, letter_id: int) -> None:
        self.letter = queries.one(DeadLetter.objects.filter(id=letter_id))

    def panels(self) -> list[Panel]:
        letter = self.letter
        content = format_html("<code>{}</code>", bytes(letter.value).decode(errors="replace"))
        row = [letter.consumer, letter.error, content]
        return [Panel(in_words(letter.topic), [_("Consumer"), _("Error"), _("Message")], [row])]


class RetryLetter(_LetterPage):
    submit = _("Retry")

    def act(self) -> Any:
        if (consumer := enabled().get(self.letter.consumer)) is None:
            raise ValidationFailed(_("This consumer is switched off."))
        if not runner.replay(consumer, self.letter, actor_id=self.request.user.id):
            raise ValidationFailed(_("It still cannot be applied."))
        return _("The message is applied.")


class DiscardLetter(_LetterPage):
    submit, is_dangerous = _("Discard"), True

    def intro(self) -> list[Any]:
        return [_("The message is deleted, and this consumer will never apply it.")]

    def act(self) -> Any:
        runner.discard(self.letter, actor_id=self.request.user.id)
        return _("The message is discarded.")


urlpatterns = [
    *under("events", site.route("events/", Pipeline, "events")),
    *under(
        LIST,
        site.route("consumers/deadletter/", DeadLetters, "consumers_deadletter_changelist"),
        site.route("dead-letters/<int:letter_id>/retry/", RetryLetter, "retry_letter"),
        site.route("dead-letters/<int:letter_id>/discard/", DiscardLetter, "discard_letter"),
    ),
]
