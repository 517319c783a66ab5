from typing import Any, ClassVar
from uuid import uuid4

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memberships.lib import phones
from memberships.models import invariants
from memberships.models.access_change import noted_as
from memberships.schema import external_id_field, folded, one_of, unique_external_id
from memberships.vocabulary import UserStatus, UserType


class PhoneField(models.CharField):
    """A phone number, stored as E.164. Forms and `createsuperuser` accept any usual format."""

    def clean(self, value: Any, model_instance: models.Model | None) -> str:
        return super().clean(phones.normalise(str(value)), model_instance)


@PhoneField.register_lookup
class Digits(models.Transform):
    """A phone number without its "+", which is the expression that the trigram indexes cover.

    PostgreSQL would use a trigram index on the column itself for exact look-ups too, and it answers
    those thousands of times more slowly than the unique index does.
    """

    lookup_name = "digits"
    template = "substr(%(expressions)s, 2)"
    output_field: models.TextField = models.TextField()


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(phone=phones.normalise_or_none(username or ""))


class User(AbstractBaseUser):
    id = models.UUIDField(primary_key=True, default=uuid4)
    external_id = external_id_field()
    phone = PhoneField(_("phone"), max_length=16, db_index=True)
    full_name = models.CharField(_("name"), max_length=200, blank=True, db_default="")
    search_name = models.GeneratedField(
        expression=folded("full_name"), output_field=models.TextField(), db_persist=True
    )
    email = models.EmailField(_("e-mail"), blank=True, db_default="")
    email_confirmed = models.BooleanField(
        db_default=True, default=True, help_text="False until a typed address's link is followed."
    )
    language = models.CharField(_("language"), max_length=8, db_default="ru")
    has_chosen_language = models.BooleanField(
        db_default=False, default=False, help_text="Until then, pages follow the browser's."
    )
    type = models.CharField(_("type"), max_length=16, choices=UserType)
    status = models.CharField(
        _("status"), max_length=16, choices=UserStatus, db_default=UserStatus.ACTIVE.value
    )
    company = models.ForeignKey(
        "Company",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="The agent's selected agency: a mirror, never the truth about membership.",
    )
    is_superuser = models.BooleanField(_("platform operator"), db_default=False)
    version = models.BigIntegerField(db_default=0, help_text="Of the last user event.")
    access_version = models.BigIntegerField(db_default=0, help_text="Of the last access event.")
    signed_out_at = models.DateTimeField(null=True, help_text="Earlier sign-ins count no more.")
    withheld_in = ArrayField(
        models.UUIDField(),
        default=list,
        db_default=[],
        help_text="As the last access event told it.",
    )
    has_second_factor = models.BooleanField(db_default=False, default=False)
    is_key = models.BooleanField(
        db_default=False,
        default=False,
        help_text="No person: it stands for a key wherever a record names who acted.",
    )
    erased_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "phone"

    class Meta:
        db_table = "users"
        verbose_name = _("user")
        verbose_name_plural = _("users")
        constraints = [
            one_of("type", UserType, name="ck_users_type"),
            one_of("status", UserStatus, name="ck_users_status"),
            unique_external_id("ux_users_external_id"),
            models.UniqueConstraint(
                fields=["phone"], condition=~Q(phone=""), name="ux_users_phone"
            ),
            models.CheckConstraint(
                condition=Q(erased_at=None) | Q(status="Blocked", phone="", full_name="", email=""),
                name="ck_users_erased",
            ),
        ]
        indexes = [
            models.Index(fields=["id"], condition=Q(status="Blocked"), name="ix_users_blocked"),
            GinIndex(fields=["search_name"], opclasses=["gin_trgm_ops"], name="ix_users_name_part"),
            GinIndex(
                OpClass(models.F("phone__digits"), "gin_trgm_ops"), name="ix_users_phone_part"
            ),
        ]
        triggers = [*invariants.ON_USER, *noted_as("{row}.id")]

    def __str__(self) -> str:
        return self.full_name or phones.display(self.phone) or gettext("Erased account")

    @property
    def is_active(self) -> bool:  # type: ignore[override]
        return self.status == UserStatus.ACTIVE

    @property
    def sign_in_state(self) -> str:
        """A value that changes when the phone changes or the user is signed out everywhere.

        Sessions, tokens and password links are bound to this and to the password, so a change to
        either invalidates them.
        """
        return self.phone + (str(self.signed_out_at.timestamp()) if self.signed_out_at else "")

    def get_session_auth_hash(self) -> str:
        return self._get_session_auth_hash()

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        bound_to = self.password + self.sign_in_state
        return salted_hmac("session", bound_to, secret, algorithm="sha256").hexdigest()

    def has_perm(self, perm: str, obj: object = None) -> bool:
        """Return False. The admin calls this, but rights here come only from agency roles."""
        return False

    def has_module_perms(self, app_label: str) -> bool:
        return False

    def get_full_name(self) -> str:
        return str(self)
