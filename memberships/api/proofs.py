from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Output
from memberships.api.pages import Paged, page_of, paginate
from memberships.operations import proofs
from memberships.vocabulary import ProofKind


class NewProof(Input):
    shows = serializers.ChoiceField(ProofKind.values)
    company_id = Id(
        required=False, allow_null=True, help_text="For Current. Default: the selected agency."
    )
    statistics = serializers.BooleanField(required=False, help_text="For Record.")


class Proof(Output):
    id = serializers.UUIDField()
    url = serializers.URLField()
    shows = serializers.ChoiceField(ProofKind.values)
    membership_id = serializers.UUIDField(allow_null=True)
    company_id = serializers.UUIDField(source="membership.company_id", allow_null=True)
    statistics = serializers.BooleanField(source="has_statistics")
    times_opened = serializers.IntegerField()
    created_at = serializers.DateTimeField()


class ProofsViewSet(ApiViewSet):
    @endpoint({200: page_of(Proof)}, query=Paged)
    def own(self, query: Data) -> Response:
        """The caller's proofs, newest first."""
        found = self.account.proofs.select_related("membership")
        return paginate(self.request, query, found, Proof, by="-created_at")

    @endpoint(
        {201: Proof},
        body=NewProof,
        refusals=[
            errors.MembershipNotActive,
            errors.NameNotVouchedFor,
            errors.RestoreUnconfirmed,
            errors.TooManyRequests,
        ],
    )
    def make(self, body: Data) -> Response:
        """Make a link that shows anyone where the caller works now, or has worked."""
        return Response(Proof(proofs.make_proof(actor=self.actor, **body)).data, 201)

    @endpoint({204: None})
    def revoke(self, proof_id: UUID) -> Response:
        """Revoke a proof. Its link then answers 404."""
        proofs.revoke_proof(actor=self.actor, proof_id=proof_id)
        return Response(status=204)
