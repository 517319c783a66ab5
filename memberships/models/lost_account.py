from django.db import models


class LostAccount(models.Model):
    """An account or an agency that a restore took away, or an account whose new number it took.

    Whoever comes with its phone or its external id carries it on, and the row then goes.
    """

    id = models.UUIDField(primary_key=True)
    phone_hash = models.CharField(max_length=64, blank=True, db_index=True)
    external_id_hash = models.CharField(max_length=64, blank=True, db_index=True)
    is_blocked = models.BooleanField()
    is_erased = models.BooleanField()

    class Meta:
        db_table = "lost_accounts"
