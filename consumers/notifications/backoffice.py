"""A manager's own notifications, and the operator's list of messages that did not go out."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.dispatch import receiver
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from consumers.notifications import operations, queries
from consumers.notifications.models import Delivery, Notification
from memberships import queries as identity
from memberships.backoffice import hooks
from memberships.backoffice.base.components import Link, badge, beside, phone, url
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import OPERATOR, SIGNED_IN, AdminRequest, site
from memberships.lib.formats import NOTHING, moment
from memberships.pages.addresses import post_only
from memberships.vocabulary import DeliveryStatus

OWN, UNSENT = "notifications_notification_changelist", "notifications_delivery_changelist"


class Notifications(ListAdmin):
    model = Notification
    needs = SIGNED_IN
    title = _("Notifications")
    empty_text = _("You have no notifications.")
    ordering = ("-created_at", "-id")
    list_display = ("when", "what")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return queries.grouped(queries.notifications_of(request.user.id))

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.add_texts(rows)

    def buttons(self, request: AdminRequest) -> list[Link]:
        return [Link(_("Mark all as read"), url("read_notifications"), posts=True)]

    @admin.display(description=_("When"))
    def when(self, row: Any) -> str:
        return moment(row.created_at)

    @admin.display(description=_("What happened"))
    def what(self, row: Any) -> str:
        return row.text if row.read_at else beside([badge(_("New"), "warn"), row.text])


class Undelivered(ListAdmin):
    model = Delivery
    needs = OPERATOR
    title = _("Undelivered messages")
    empty_text = _("Every SMS and e-mail has gone out.")
    ordering = ("-id",)
    list_display = ("when", "how", "recipient", "what", "state", "attempts", "error")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return queries.troubled_deliveries().select_related("notification")

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        notices = [row.notification for row in rows]
        queries.add_texts(notices)
        readers = identity.known_as((None, notice.recipient_id) for notice in notices)
        invited = identity.invited_names({notice.invitation_id for notice in notices} - {None})
        for notice in notices:
            reader = readers.get((None, notice.recipient_id))
            notice.reader = reader or invited.get(notice.invitation_id)

    @admin.display(description=_("To whom"))
    def recipient(self, row: Any) -> Any:
        if not isinstance(reader := row.notification.reader, identity.Known):
            return reader or NOTHING
        return [Link(str(reader), url("user", reader.id)), phone(reader.phone)]

    def buttons(self, request: AdminRequest) -> list[Link]:
        return [Link(_("Try them all again"), url("retry_deliveries"), posts=True)]

    @admin.display(description=_("When"))
    def when(self, row: Delivery) -> str:
        return moment(row.notification.created_at)

    @admin.display(description=_("channel"))
    def how(self, row: Delivery) -> str:
        return row.get_channel_display()

    @admin.display(description=_("Message"))
    def what(self, row: Any) -> str:
        return row.notification.text

    @admin.display(description=_("Status"))
    def state(self, row: Delivery) -> str:
        if row.status == DeliveryStatus.QUEUED:
            return badge(_("Not accepted. Next attempt: %s") % moment(row.attempt_at), "warn")
        return badge(
            row.get_status_display(), "bad" if row.status == DeliveryStatus.FAILED else "warn"
        )


@post_only
def read_all(request: AdminRequest) -> HttpResponse:
    operations.mark_read(actor=request.caller)
    return redirect(url(OWN))


@post_only
def retry_all(request: AdminRequest) -> HttpResponse:
    queued = operations.retry_deliveries(actor=request.caller)
    messages.success(request, _("Queued again: %d.") % queued)
    return redirect(url(UNSENT))


@receiver(hooks.home_attention)
def _attention(request: AdminRequest, **kwargs: Any) -> Iterator[Link]:
    if unread := queries.count_unread(request.user.id):
        yield Link(_("Unread notifications: %d") % unread, url(OWN))


urlpatterns = [
    *under(
        OWN,
        site.route("notifications/notification/", Notifications, OWN),
        site.route("notifications/read/", read_all, "read_notifications", needs=SIGNED_IN),
    ),
    *under(
        UNSENT,
        site.route("notifications/delivery/", Undelivered, UNSENT),
        site.route("notifications/retry/", retry_all, "retry_deliveries", needs=OPERATOR),
    ),
]
