"""A made-up next release that keeps the rule for migrations, to test the rule and to rehearse."""

import shutil

from django.contrib.postgres.operations import (
    AddConstraintNotValid,
    AddIndexConcurrently,
    ValidateConstraint,
)
from django.db import migrations, models
from django.db.migrations.loader import MigrationLoader

from tests.releases.interface import PACKAGES
from tests.support.processes import ROOT


def tag():
    return models.CharField(max_length=20, db_default="")


def fill_tags(apps, schema_editor):
    users = apps.get_model("memberships", "User").objects.order_by("id")
    batch = list(users.values_list("id", flat=True)[:20])
    while batch:
        users.filter(id__in=batch).update(tag="old")
        batch = list(users.filter(id__gt=batch[-1]).values_list("id", flat=True)[:20])


def steps():
    """Each is whether it is atomic, and its operations. The access check reads all three tables."""
    is_plain = models.CheckConstraint(condition=~models.Q(tag=" "), name="ck_users_tag")
    badge = [
        ("id", models.UUIDField(primary_key=True)),
        ("user", models.ForeignKey("memberships.User", models.PROTECT)),
    ]
    return [
        (True, [migrations.AddField("User", "tag", tag())]),
        (True, [migrations.AddField("RoleAssignment", "tag", tag())]),
        (True, [migrations.AddField("Company", "tag", tag())]),
        (False, [migrations.RunPython(fill_tags)]),
        (False, [AddIndexConcurrently("User", models.Index(fields=["tag"], name="ix_users_tag"))]),
        (True, [AddConstraintNotValid("User", is_plain)]),
        (True, [ValidateConstraint("User", is_plain.name)]),
        (True, [migrations.CreateModel("Badge", badge)]),
    ]


def build(folder):
    """A copy of this checkout, with those migrations and columns. Returns its `manage.py`."""
    for package in [*PACKAGES, "templates", "tests"]:
        shutil.copytree(ROOT / package, folder / package)
    [(_app, last)] = MigrationLoader(None).graph.leaf_nodes("memberships")
    for number in range(len(steps())):
        (folder / f"memberships/migrations/9{number:03}_next.py").write_text(
            "from django.db import migrations\n"
            f"from {__name__} import steps\n"
            "class Migration(migrations.Migration):\n"
            f"    dependencies = [('memberships', '{last}')]\n"
            f"    atomic, operations = steps()[{number}]\n"
        )
        last = f"9{number:03}_next"
    with (folder / "memberships/models/__init__.py").open("a") as file:
        file.write(
            "from django.db.models import CharField\n"
            "for model in (User, RoleAssignment, Company):\n"
            "    model.add_to_class('tag', CharField(max_length=20, db_default=''))\n"
        )
    return shutil.copy(ROOT / "manage.py", folder)
