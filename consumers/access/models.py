from django.db import models


class EffectiveRights(models.Model):
    user_id = models.UUIDField(primary_key=True)
    roles = models.JSONField(help_text="Pairs of a role and its company. Empty if blocked.")
    """The offices of an office's head follow its pair."""
    withheld_in = models.JSONField(db_default=[], help_text="Companies whose roles are left out.")
    version = models.BigIntegerField()

    class Meta:
        db_table = "access_effective_rights"
