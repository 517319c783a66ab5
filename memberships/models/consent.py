from django.db import models


class Consent(models.Model):
    """A record that a person accepted an invitation on a page that linked to the privacy policy."""

    user = models.ForeignKey("User", models.PROTECT, related_name="consents")
    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    policy_url = models.TextField()
    at = models.DateTimeField()

    class Meta:
        db_table = "consents"
