from django.db import models
from django.db.models.functions import Now


class SignInCode(models.Model):
    """A phone's latest one-time code. Asking for another replaces it."""

    phone = models.CharField(primary_key=True, max_length=16)
    digest = models.CharField(max_length=64)
    attempts_left = models.SmallIntegerField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "sign_in_codes"


class ServiceCredential(models.Model):
    """Lets another service read the events feed, the snapshot, users and companies."""

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(db_default=Now())
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "service_credentials"
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(revoked_at=None), name="ux_credential_name"
            )
        ]
