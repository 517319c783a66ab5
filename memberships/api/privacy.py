from uuid import UUID

import msgspec
from drf_spectacular.types import OpenApiTypes
from rest_framework.response import Response

from memberships import errors
from memberships.api.base import ApiViewSet, endpoint
from memberships.auth.permissions import OPERATOR
from memberships.operations.erase import erase_user
from memberships.queries import own_data

_NOT_YET = [errors.StillWorks, errors.IsOwed]


class PrivacyViewSet(ApiViewSet):
    @endpoint({200: OpenApiTypes.OBJECT})
    def own_data(self) -> Response:
        """All that is held about the caller, without deal titles or other people's details."""
        return Response(msgspec.to_builtins(own_data.export(self.account)))

    @endpoint({204: None}, refusals=[*_NOT_YET, errors.LeftRecently])
    def erase_self(self) -> Response:
        """Erase the caller's name, contacts and the notes about them. It is final."""
        erase_user(actor=self.actor, user_id=self.actor.id)
        return Response(status=204)

    @endpoint({204: None}, needs=OPERATOR, refusals=_NOT_YET)
    def erase(self, user_id: UUID) -> Response:
        """Erase a user, with no wait after their exit. It is final."""
        erase_user(actor=self.actor, user_id=user_id)
        return Response(status=204)
