import django.contrib.postgres.fields
import django.contrib.postgres.indexes
from django.db import migrations, models

from memberships import identifiers


def record_whom(apps, schema_editor):
    for letter in apps.get_model("consumers", "DeadLetter").objects.iterator():
        content = (bytes(part).decode(errors="replace") for part in (letter.key, letter.value))
        texts = [*content, *letter.headers.values(), letter.error]
        letter.about = identifiers.found_in(" ".join(texts))
        letter.save(update_fields=["about"])


class Migration(migrations.Migration):
    dependencies = [
        ("consumers", "0003_locks"),
    ]

    operations = [
        migrations.AddField(
            model_name="deadletter",
            name="about",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), default=list, size=None
            ),
        ),
        migrations.RunPython(record_whom, migrations.RunPython.noop),
        migrations.AddIndex(
            model_name="deadletter",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["about"], name="ix_dead_letters_about"
            ),
        ),
    ]
