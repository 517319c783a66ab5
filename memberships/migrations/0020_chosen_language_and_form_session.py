from django.conf import settings
from django.db import migrations, models


def note_chosen_languages(apps, schema_editor):
    """Someone chose theirs if it is not the default one, or if they ever changed it."""
    changes = apps.get_model("memberships", "AuditEntry").objects.filter(
        action="user.profile_changed", data__fields__contains=["language"]
    )
    has_chosen = ~models.Q(language=settings.PIN_DEFAULT_LANGUAGE)
    has_chosen |= models.Q(id__in=changes.values("subject"))
    apps.get_model("memberships", "User").objects.filter(has_chosen).update(
        has_chosen_language=True
    )


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0019_long_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="formoutcome",
            name="sealed_session",
            field=models.TextField(
                db_default="",
                default="",
                help_text="The session's new key, if the form gave it one.",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="has_chosen_language",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Until then, pages follow the browser's."
            ),
        ),
        migrations.RunPython(note_chosen_languages, migrations.RunPython.noop),
    ]
