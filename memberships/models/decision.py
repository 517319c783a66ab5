from collections.abc import Collection
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memberships.schema import one_of
from memberships.vocabulary import AGENCY_ROLES, DecisionKind, Role, outranks


class Decision(models.Model):
    """An agency's decision against a person, which took away or refused them a place or a role.

    It stands until a readmission lifts it, which deletes the row. Lock the person's user row before
    changing it.
    """

    # No database constraints: after a restore, the account or the agency may not exist again yet.
    user = models.ForeignKey(
        "User", models.PROTECT, related_name="decisions", db_index=False, db_constraint=False
    )
    company = models.ForeignKey(
        "Company", models.PROTECT, related_name="+", db_index=False, db_constraint=False
    )
    kind = models.CharField(max_length=16, choices=DecisionKind)
    role = models.CharField(max_length=16, choices=Role, help_text="The highest that they lost.")
    given_back = models.CharField(
        max_length=16,
        choices=Role,
        blank=True,
        db_default="",
        default="",
        help_text="The highest role that they have been given since.",
    )
    office_ids = ArrayField(
        models.UUIDField(),
        db_default=[],
        default=list,
        help_text="The offices that they headed, and have not been given back.",
    )
    made_at = models.DateTimeField()

    class Meta:
        db_table = "decisions"
        constraints = [
            one_of("kind", DecisionKind, name="ck_decisions_kind"),
            one_of("role", AGENCY_ROLES, name="ck_decisions_role"),
        ]
        indexes = [models.Index(fields=["user", "company"], name="ix_decisions_person")]

    def bars(self, role: str, office_ids: Collection[UUID] = ()) -> bool:
        """Return whether the decision still stands against giving this role or these offices.

        For example, taking a former head back as an agent does not undo their removal as a head.
        """
        is_taken = not set(self.office_ids).isdisjoint(office_ids)
        return is_taken or outranks(role, self.given_back or None)
