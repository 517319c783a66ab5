from django.db.models import Exists, OuterRef, Prefetch, Q
from django.db.models.functions import Now
from rest_framework import serializers
from rest_framework.response import Response

from consumers.messenger import models
from memberships import access
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Output
from memberships.api.pages import Paged, page_of, paginate


class ChatMember(Output):
    user_id = serializers.UUIDField()


class Chat(Output):
    id = serializers.UUIDField()
    process_id = serializers.UUIDField(source="id")
    kind = serializers.CharField()
    company_id = serializers.UUIDField()
    members = ChatMember(many=True)


class ChatsViewSet(ApiViewSet):
    @endpoint({200: page_of(Chat)}, query=Paged)
    def own(self, query: Data) -> Response:
        """The chats that the caller is in.

        After an exit, the agency's chats are left out from the very next request, even if the
        consumer has not yet applied the exit.
        """
        present = models.ChatMember.objects.filter(Q(removed_at=None) | Q(removed_at__gt=Now()))
        mine = present.filter(
            Q(membership_id=None) | Q(membership_id__in=access.membership_ids(self.account)),
            user_id=self.actor.id,
            chat=OuterRef("pk"),
        )
        chats = models.Chat.objects.filter(
            Exists(mine), company_id__in=access.company_ids(self.actor)
        ).prefetch_related(Prefetch("members", present.order_by("id")))
        return paginate(self.request, query, chats, Chat, by="kind")


urlpatterns = [route("v1/me/chats", ChatsViewSet, get="own")]
