from django.db import models
from django.db.models.fields.json import KeyTransform
from django.utils.translation import gettext_lazy as _

from memberships.models.card import Trait, audit_keys, card_fields
from memberships.schema import append_only, only_update

_PERSONAL = dict.fromkeys([*card_fields(Trait.PERSONAL), "item"])
PERSONAL_KEYS = tuple(key for name in _PERSONAL for key in audit_keys(name))
"""The keys of an entry's data that an erasure blanks. No other key may hold personal text."""

_RULE = "audit_log_is_append_only"
_KEYS = f"ARRAY{list(PERSONAL_KEYS)}"
_BLANKING = f"""
    NEW.data - {_KEYS} = OLD.data - {_KEYS} AND NOT EXISTS (
        SELECT FROM unnest({_KEYS}) AS personal
        WHERE NEW.data -> personal IS DISTINCT FROM OLD.data -> personal
          AND (OLD.data -> personal IS NULL OR NEW.data ->> personal IS DISTINCT FROM '')
    )
"""


def _by_key(key: str, name: str) -> models.Index:
    return models.Index(KeyTransform(key, "data"), condition=models.Q(data__has_key=key), name=name)


class AuditEntry(models.Model):
    """An entry in the audit log, stored as an action code and its data.

    Its sentence is built and translated only when it is displayed.
    """

    at = models.DateTimeField(_("when"))
    action = models.CharField(max_length=64)
    actor = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")
    subject = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")
    company = models.ForeignKey(
        "Company",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Whose managers may read the entry. Null keeps it to the platform operator.",
    )
    data = models.JSONField()

    class Meta:
        db_table = "audit_log"
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        indexes = [
            models.Index(fields=["company", "at", "id"], name="ix_audit_log_company"),
            # An erasure finds by these the entries about a person that name no user.
            _by_key("invitationId", "ix_audit_log_invitation"),
            _by_key("requestId", "ix_audit_log_request"),
            _by_key("cardId", "ix_audit_log_card"),
            _by_key("oldPhone", "ix_audit_log_old_phone"),
        ]
        triggers = [append_only(_RULE, erasable=True), only_update(_RULE, "data", _BLANKING)]
