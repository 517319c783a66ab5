from uuid import UUID

from django.db import models

from memberships.access import permissions_of


class EffectiveRights(models.Model):
    user_id = models.UUIDField(primary_key=True)
    roles = models.JSONField(help_text="Pairs of a role and its company. Empty if blocked.")
    version = models.BigIntegerField()

    class Meta:
        db_table = "access_effective_rights"

    def allows(self, permission: str, company_id: UUID | None) -> bool:
        return any(
            permission in permissions_of(role, in_agency=company_id is not None)
            for role, held_in in self.roles
            if company_id is None or held_in == str(company_id)
        )
