"""Failed sign-ins were stored with their form's fields, which could hold a good recovery code."""

import hashlib
import re
import unicodedata

from django.db import migrations


def forget(apps, schema_editor):
    attempts = apps.get_model("axes", "AccessAttempt").objects
    typed = re.findall(r"^otp=(.+)$", "\n".join(attempts.values_list("post_data", flat=True)), re.M)
    codes = (re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", each)).lower() for each in typed)
    exposed = {hashlib.sha256(code.encode()).hexdigest() for code in codes}
    for factor in apps.get_model("memberships", "SecondFactor").objects.all():
        if exposed.intersection(factor.recovery_digests):
            factor.recovery_digests = [d for d in factor.recovery_digests if d not in exposed]
            factor.save(update_fields=["recovery_digests"])
    attempts.update(get_data="", post_data="")


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0016_safe_defaults"),
        ("axes", "0007_alter_accessattempt_unique_together"),
    ]

    operations = [migrations.RunPython(forget, migrations.RunPython.noop)]
