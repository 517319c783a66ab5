"""Going through the import's pages."""

from django.core.files.uploadedfile import SimpleUploadedFile

from memberships.backoffice.base.components import url
from memberships.models import (
    StaffImport,
)
from tests.support.forms import Tab
from tests.support.sign_in import signed_in

HEADER = "ФИО;Телефон;Принят;Уволен;Причина\n"


def previewed(agency, content, manager=None, *, texts=True, **choices):
    """With `texts`, the box that has the new agents texted is ticked."""
    tab = Tab(signed_in(manager or agency.head), url("invite_list", agency.id))
    content = content.encode() if isinstance(content, str) else content
    tab.press(file=SimpleUploadedFile("staff", content))
    if tab.address.endswith("/columns/"):  # A layout that is known opens at the preview.
        tab.press(**choices)
    if texts and tab.values:
        tab.values["texts_agents"] = "on"
    return tab


def outcomes():
    job = StaffImport.objects.latest("created_at")
    return list(job.rows.order_by("number").values_list("outcome", flat=True))


def phones(count):
    return "Phone\n" + "".join(f"+7996{n:07}\n" for n in range(count))
