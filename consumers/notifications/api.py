from typing import Any
from uuid import UUID

from django.utils import translation
from rest_framework import serializers
from rest_framework.response import Response

from consumers.notifications import operations, queries
from consumers.notifications.texts import KINDS
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Output
from memberships.api.pages import Paged, page_of, paginate
from memberships.errors import NotFound


class Notification(Output):
    id = serializers.UUIDField()
    kind = serializers.ChoiceField(KINDS)
    text = serializers.CharField(help_text="In the language of the recipient's profile.")
    company_id = serializers.UUIDField(help_text="All zeros for a notice about no agency.")
    agent_user_id = serializers.UUIDField(allow_null=True)
    membership_id = serializers.UUIDField(allow_null=True)
    invitation_id = serializers.UUIDField(allow_null=True)
    created_at = serializers.DateTimeField()
    read_at = serializers.DateTimeField(allow_null=True)


class NotificationsViewSet(ApiViewSet):
    @endpoint({200: page_of(Notification)}, query=Paged)
    def own(self, query: Data) -> Response:
        """The caller's notifications, newest first."""
        own = queries.notifications_of(self.actor.id)
        return paginate(
            self.request, query, own, Notification, by="-created_at", prepare=self._word
        )

    @endpoint({200: Notification})
    def read(self, notification_id: UUID) -> Response:
        """Mark a notification as read."""
        operations.mark_read(actor=self.actor, notification_id=notification_id)
        if not (found := list(queries.notifications_of(self.actor.id).filter(id=notification_id))):
            raise NotFound
        self._word(found)
        return Response(Notification(found[0]).data)

    def _word(self, notices: list[Any]) -> None:
        with translation.override(self.account.language):
            queries.add_texts(notices)


urlpatterns = [
    route("v1/me/notifications", NotificationsViewSet, get="own"),
    route("v1/me/notifications/<id:notification_id>/read", NotificationsViewSet, post="read"),
]
