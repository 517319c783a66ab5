"""Stored names get the cleaning that typed ones have, so that a search finds them."""

from django.db import migrations

from memberships.text import line

_NAMES = {
    "User": "full_name",
    "Card": "full_name",
    "FormerManager": "full_name",
    "Invitation": "full_name",
    "Company": "name",
}
_MAY_BE_UNCLEAN = r"[^ !-~А-яЁё«»]|  |^ | $"


def clean(apps, schema_editor):
    for model, field in _NAMES.items():
        rows = apps.get_model("memberships", model).objects.using(schema_editor.connection.alias)
        for pk, name in rows.filter(**{f"{field}__regex": _MAY_BE_UNCLEAN}).values_list(
            "pk", field
        ):
            if line(name) != name:
                rows.filter(pk=pk).update(**{field: line(name)})


class Migration(migrations.Migration):
    dependencies = [("memberships", "0009_imports")]
    operations = [migrations.RunPython(clean, migrations.RunPython.noop)]
