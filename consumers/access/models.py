from django.db import models


class EffectiveRights(models.Model):
    user_id = models.UUIDField(primary_key=True)
    roles = models.JSONField(help_text="Pairs of a role and its company. Empty if blocked.")
    """For the head of an office, the offices' ids follow the role and the company."""
    withheld_in = models.JSONField(db_default=[], help_text="Companies whose roles are left out.")
    version = models.BigIntegerField()

    class Meta:
        db_table = "access_effective_rights"
