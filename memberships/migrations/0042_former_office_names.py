from collections import defaultdict

from django.db import migrations


def recall_former_names(apps, schema_editor):
    """The audit log has every rename and merge, by the names that the offices had then."""
    entries = apps.get_model("memberships", "AuditEntry").objects
    changes = entries.filter(action__in=["office.renamed", "office.merged"]).order_by("id")
    former = defaultdict(list)
    for company_id, data in changes.values_list("company", "data"):
        old, new = data["oldName"], data["name"]
        names = [*former.pop((company_id, old), []), old]
        former[company_id, new] += names
    offices = apps.get_model("memberships", "Office").objects
    for (company_id, name), names in former.items():
        kept = [each for each in dict.fromkeys(names) if each != name]
        offices.filter(company=company_id, name=name).update(former_names=kept)


class Migration(migrations.Migration):
    dependencies = [("memberships", "0041_staff_lists")]

    operations = [migrations.RunPython(recall_former_names, migrations.RunPython.noop)]
