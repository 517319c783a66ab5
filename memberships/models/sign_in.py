from django.db import models
from django.db.models.functions import Now


class Code(models.Model):
    """The last two one-time codes that a phone was sent."""

    digest = models.CharField(max_length=64)
    previous_digest = models.CharField(max_length=64, db_default="")
    previous_expires_at = models.DateTimeField(null=True)
    attempts_left = models.SmallIntegerField()
    expires_at = models.DateTimeField(db_index=True)
    used_by = models.CharField(max_length=64, db_default="", help_text="The form that used it up.")

    class Meta:
        abstract = True


class SignInCode(Code):
    phone = models.CharField(primary_key=True, max_length=16)

    class Meta:
        db_table = "sign_in_codes"


class ConfirmationCode(Code):
    """For one step of someone who is signed in. It serves nothing else."""

    phone = models.CharField(max_length=16)
    purpose = models.CharField(max_length=16)

    class Meta:
        db_table = "confirmation_codes"
        constraints = [
            models.UniqueConstraint(fields=["phone", "purpose"], name="ux_confirmation_codes")
        ]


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
