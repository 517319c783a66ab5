from django.db import models


class LostAccount(models.Model):
    """A record of an account or an agency that a restore lost.

    It may also be of an account that lost only its new number. A new account or agency with the
    same phone or external id continues the lost one, and the row is then deleted.
    """

    id = models.UUIDField(primary_key=True)
    phone_hash = models.CharField(max_length=64, blank=True, db_index=True)
    external_id_hash = models.CharField(max_length=64, blank=True, db_index=True)
    is_blocked = models.BooleanField()
    is_erased = models.BooleanField()

    class Meta:
        db_table = "lost_accounts"
