from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse

from memberships.models.join_request import SecretLink
from memberships.vocabulary import ProofKind


class Proof(SecretLink):
    """A link that a person hands out to prove where they work, or have worked.

    It stores nothing of what it shows, or of who opened it.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey("User", models.PROTECT, related_name="proofs")
    shows = models.CharField(max_length=16, choices=ProofKind)
    membership = models.ForeignKey(
        "Membership", models.PROTECT, null=True, related_name="+", db_index=False
    )
    has_statistics = models.BooleanField(default=False)
    times_opened = models.BigIntegerField(default=0)
    created_at = models.DateTimeField()

    class Meta:
        db_table = "proofs"
        constraints = [
            models.CheckConstraint(
                condition=Q(shows="Current", membership__isnull=False, has_statistics=False)
                | Q(shows="Record", membership=None),
                name="ck_proofs_kind",
            )
        ]

    @property
    def url(self) -> str:
        return settings.PIN_PUBLIC_URL + reverse("proof", args=[self.token])
