from django.db import models

from memberships.schema import one_of
from memberships.vocabulary import AGENCY_ROLES, DecisionKind, Role, outranks


class Decision(models.Model):
    """What took a person's place or role in an agency away, or refused them one.

    It stands until a readmission lifts it, which deletes the row. The person's lock guards it.
    """

    user = models.ForeignKey("User", models.PROTECT, related_name="decisions", db_index=False)
    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    kind = models.CharField(max_length=16, choices=DecisionKind)
    role = models.CharField(max_length=16, choices=Role, help_text="The highest that they lost.")
    given_back = models.CharField(
        max_length=16,
        choices=Role,
        blank=True,
        db_default="",
        default="",
        help_text="The highest role that they have been given since, which is below `role`.",
    )
    made_at = models.DateTimeField()

    class Meta:
        db_table = "decisions"
        constraints = [
            one_of("kind", DecisionKind, name="ck_decisions_kind"),
            one_of("role", AGENCY_ROLES, name="ck_decisions_role"),
        ]
        indexes = [models.Index(fields=["user", "company"], name="ix_decisions_person")]

    def bars(self, role: str) -> bool:
        """Taking a former head back as an agent does not undo their removal as a head."""
        return outranks(role, self.given_back or None)
