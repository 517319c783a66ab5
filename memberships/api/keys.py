from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from memberships import access
from memberships.access import MANAGE_MANAGERS
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Input, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import NewSecret
from memberships.auth import agency_keys
from memberships.errors import RestoreUnconfirmed


class NewKey(Input):
    name = Text(max_length=100)
    write = serializers.BooleanField(default=False, source="can_write")


class Key(Output):
    id = serializers.UUIDField(source="pk")
    name = serializers.CharField()
    write = serializers.BooleanField(source="can_write")
    works = serializers.BooleanField(
        help_text="False while its maker is paused or blocked, or once they stop being a head."
    )
    created_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True, help_text="To the minute.")


class KeysViewSet(ApiViewSet):
    @endpoint({200: page_of(Key)}, needs=MANAGE_MANAGERS, query=Paged)
    def keys(self, company_id: UUID, query: Data) -> Response:
        """List the agency's keys."""
        access.require_person(self.actor)
        return paginate(self.request, query, agency_keys.listed(self.rights), Key, by="created_at")

    @endpoint({201: NewSecret}, needs=MANAGE_MANAGERS, body=NewKey, refusals=[RestoreUnconfirmed])
    def issue(self, company_id: UUID, body: Data) -> Response:
        """Make a key: read-only, or with an administrator's rights."""
        key, secret = agency_keys.issue(actor=self.actor, company_id=company_id, **body)
        return Response(NewSecret({"id": key.pk, "secret": secret}).data, 201)

    @endpoint({204: None}, needs=MANAGE_MANAGERS)
    def revoke(self, company_id: UUID, key_id: UUID) -> Response:
        """Revoke a key."""
        agency_keys.revoke(actor=self.actor, company_id=company_id, key_id=key_id)
        return Response(status=204)
