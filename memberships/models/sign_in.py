from django.db import models
from django.db.models.functions import Now

from memberships.models.access_change import EVERYONE, noted_as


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
    """A code with which a signed-in user confirms one action. It is valid for no other purpose."""

    phone = models.CharField(max_length=16)
    purpose = models.CharField(max_length=16)

    class Meta:
        db_table = "confirmation_codes"
        constraints = [
            models.UniqueConstraint(fields=["phone", "purpose"], name="ux_confirmation_codes")
        ]


class ChangeAlert(models.Model):
    """An unsent SMS that warns of a new way to sign in to an account.

    It goes to the number that the account had before the change.
    """

    user = models.ForeignKey("User", models.PROTECT, related_name="+")
    phone = models.CharField(max_length=16)
    is_about_phone = models.BooleanField(help_text="Or else about the link to the issuer.")
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "change_alerts"


class EndedSignIn(models.Model):
    """A sign-in that has ended, so the tokens that carry its id as `sid` are no longer valid.

    The row is kept until all those tokens have expired.
    """

    id = models.UUIDField(primary_key=True)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "ended_sign_ins"
        triggers = noted_as("{row}.id")


class ServiceCredential(models.Model):
    """A platform key. It reads the feed, the snapshot, users and companies, and may also write."""

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(db_default=Now())
    revoked_at = models.DateTimeField(null=True)
    is_stopped = models.BooleanField(db_default=False, default=False, help_text="By a restore.")
    confirms = models.BooleanField(db_default=False, default=False, help_text="Each exit.")
    is_source = models.BooleanField(
        db_default=False, default=False, help_text="Of the system that owns people's profiles."
    )
    only_metrics = models.BooleanField(db_default=False, default=False)
    last_used_at = models.DateTimeField(null=True)
    actor = models.OneToOneField(
        "User", models.PROTECT, null=True, related_name="+", help_text="Null if it only reads."
    )

    class Meta:
        db_table = "service_credentials"
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(revoked_at=None), name="ux_credential_name"
            )
        ]


class AgencyKey(models.Model):
    """A key that lets a program act in one agency, while its maker is a working head there."""

    actor = models.OneToOneField("User", models.PROTECT, primary_key=True, related_name="key")
    company = models.ForeignKey("Company", models.PROTECT, related_name="keys")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    can_write = models.BooleanField()
    created_by = models.ForeignKey("User", models.PROTECT, related_name="+", db_index=False)
    created_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    is_stopped = models.BooleanField(default=False, help_text="As the heads were last told.")

    class Meta:
        db_table = "agency_keys"


class SigningKey(models.Model):
    kid = models.CharField(primary_key=True, max_length=32)
    public = models.JSONField(help_text="As a JWK.")
    sealed_private = models.TextField()
    sealed_with = models.CharField(max_length=64)
    signs_from = models.DateTimeField(db_default=Now(), help_text="It is published before that.")
    retired_at = models.DateTimeField(null=True, help_text="When the next one begins to sign.")

    class Meta:
        db_table = "signing_keys"
        triggers = noted_as(f"'{EVERYONE}'::uuid")


class SecondFactor(models.Model):
    user = models.OneToOneField("User", models.PROTECT, primary_key=True, related_name="+")
    sealed_secret = models.TextField()
    recovery_digests = models.JSONField()
    last_step = models.BigIntegerField(help_text="Of the last code that was taken.")
    used_by = models.CharField(max_length=64, blank=True, help_text="The form that gave it.")
    failures = models.IntegerField(default=0)
    tried_at = models.DateTimeField()

    class Meta:
        db_table = "second_factors"


class OidcLink(models.Model):
    """The link between an account and its identity at the OIDC issuer."""

    user = models.OneToOneField("User", models.PROTECT, primary_key=True, related_name="link")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)
    is_by_phone = models.BooleanField(
        db_default=True, default=True, help_text="It then ends if an operator changes the phone."
    )

    class Meta:
        db_table = "outside_links"
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="ux_outside_links")
        ]
        triggers = noted_as("{row}.user_id")


class OidcSession(models.Model):
    """The time when PIN first saw an OIDC session whose tokens do not say when it began.

    The row names nobody. It is never deleted, since the issuer may go on renewing a session that
    PIN has ended.
    """

    id = models.UUIDField(primary_key=True, help_text="A hash of its `sub` and `sid`.")
    first_seen_at = models.DateTimeField()

    class Meta:
        db_table = "outside_sessions"
        triggers = noted_as("{row}.id")


class IdentityKey(models.Model):
    """The secret with which an issuer's erased identities are hashed.

    It survives a change of `SECRET_KEY`.
    """

    issuer = models.TextField()
    sealed_secret = models.TextField()

    class Meta:
        db_table = "identity_keys"


class ErasedIdentity(models.Model):
    digest = models.CharField(
        primary_key=True, max_length=64, help_text="Of its `sub` or id, keyed."
    )
    erased_at = models.DateTimeField()

    class Meta:
        db_table = "erased_identities"
