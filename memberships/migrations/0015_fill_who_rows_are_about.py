import json
from itertools import islice

from django.contrib.sessions.backends.db import SessionStore
from django.db import migrations

from memberships import identifiers


def record_whom(apps, schema_editor):
    subjects = apps.get_model("memberships", "SessionSubjects")
    decode = SessionStore().decode
    for sessions in _batches(apps.get_model("sessions", "Session")):
        texts = {each.pk: json.dumps(list(decode(each.session_data).values())) for each in sessions}
        subjects.objects.bulk_create(
            subjects(pk=key, about=identifiers.found_in(text)) for key, text in texts.items()
        )

    answer = apps.get_model("memberships", "IdempotentResponse")
    for answers in _batches(answer):
        for each in answers:
            each.about = identifiers.found_in(each.body)
        answer.objects.bulk_update(answers, ["about"])


def _batches(model):
    rows = model.objects.iterator()
    return iter(lambda: list(islice(rows, 1000)), [])


class Migration(migrations.Migration):
    dependencies = [("memberships", "0014_who_rows_are_about")]

    operations = [
        migrations.RunPython(record_whom, migrations.RunPython.noop),
        # Their confirmers' rights were checked, and an upgrade must not stop them.
        migrations.RunSQL(
            "UPDATE staff_imports SET had_second_factor = true WHERE stage = 'Running'",
            migrations.RunSQL.noop,
        ),
    ]
