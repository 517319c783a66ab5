from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from memberships.models import invariants
from memberships.models.access_change import noted_as
from memberships.vocabulary import Role, Scope


class RoleAssignment(models.Model):
    user = models.ForeignKey("User", models.PROTECT, related_name="roles", db_index=False)
    role = models.CharField(_("role"), max_length=16, choices=Role)
    scope = models.CharField(max_length=16, choices=Scope)
    company = models.ForeignKey(
        "Company", models.PROTECT, null=True, related_name="roles", db_index=False
    )
    office_ids = ArrayField(
        models.UUIDField(), default=list, db_default=[], help_text="For the head of an office."
    )
    given_at = models.DateTimeField(
        null=True, db_default=Now(), help_text="Null if it was given before this was recorded."
    )

    class Meta:
        db_table = "role_assignments"
        verbose_name = _("manager")
        verbose_name_plural = _("managers")
        constraints = [
            models.UniqueConstraint(
                fields=["user", "role", "company"], nulls_distinct=False, name="ux_role_assignments"
            ),
            models.CheckConstraint(
                condition=Q(scope="Platform", company=None, role__in=["investor", "agent"])
                | Q(
                    scope="Organization",
                    company__isnull=False,
                    role__in=["agent", "agency_head", "agency_admin", "office_head"],
                ),
                name="ck_role_assignments_scope",
            ),
            models.CheckConstraint(
                condition=Q(role="office_head") ^ Q(office_ids=[]),
                name="ck_role_assignments_offices",
            ),
        ]
        indexes = [models.Index(fields=["company", "role"], name="ix_role_assignments_company")]
        triggers = [*invariants.ON_ROLE, *noted_as("{row}.user_id")]
