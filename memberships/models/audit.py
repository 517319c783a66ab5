from django.db import models
from django.utils.translation import gettext_lazy as _

from memberships.schema import append_only


class AuditEntry(models.Model):
    """An action code and its data. The sentence is made, and translated, on display."""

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
        indexes = [models.Index(fields=["company", "at", "id"], name="ix_audit_log_company")]
        triggers = [append_only("audit_log_is_append_only")]
