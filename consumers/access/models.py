from uuid import UUID

from django.db import models

from memberships.access import permissions_of
from memberships.vocabulary import Role


class EffectiveRights(models.Model):
    user_id = models.UUIDField(primary_key=True)
    roles = models.JSONField(help_text="Pairs of a role and its company. Empty if blocked.")
    withheld_in = models.JSONField(db_default=[], help_text="Companies whose roles are left out.")
    version = models.BigIntegerField()

    class Meta:
        db_table = "access_effective_rights"

    def allows(self, permission: str, company_id: UUID | None) -> bool:
        if company_id is None and self.withheld_in:  # Any role, withheld or not, gives these.
            return permission in permissions_of(Role.AGENT, in_agency=False)
        return any(
            permission in permissions_of(role, in_agency=company_id is not None)
            for role, held_in in self.roles
            if company_id is None or held_in == str(company_id)
        )
