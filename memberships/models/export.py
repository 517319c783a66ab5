from uuid import uuid4

from django.db import models


class Export(models.Model):
    """An exported file that is too long to write during a request, so a job writes it.

    Only the user who asked for it can download it.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey(
        "Company", models.PROTECT, null=True, related_name="+", help_text="Null for the platform."
    )
    created_by = models.ForeignKey("User", models.PROTECT, related_name="+", db_index=False)
    had_second_factor = models.BooleanField()
    exporter = models.TextField(help_text="The dotted path of its class.")
    options = models.JSONField(help_text="That class's fields.")
    row_ids = models.JSONField(help_text="In the file's order.")
    name = models.TextField()
    file_format = models.CharField(max_length=8)
    language = models.CharField(max_length=8)
    time_zone = models.TextField()
    content = models.BinaryField(null=True)
    failure = models.TextField(blank=True)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "exports"

    def __str__(self) -> str:
        return f"{self.name}.{self.file_format}"
