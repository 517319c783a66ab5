"""Calling a route of the table in `routes`."""

import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from tests.support.routes import (
    DEAL,
)


def fill(template, values):
    if isinstance(template, dict):
        return {name: fill(value, values) for name, value in template.items()}
    if isinstance(template, list | bool):
        return template
    if (
        template == "<refused>"
    ):  # Admitted, and then refused for still working or not being suspended.
        return None
    if template == "<refused deal>":  # The bundled CRM is on.
        return fill(DEAL, values)
    if template == "<refused note>":  # There is no refund to cancel.
        return {"note": "x"}
    if template in ("<handover>", "<leave>"):
        return values[template[1:-1]]
    return template and re.sub(r"<(\w+)>", lambda name: str(values[name[1]]), template)


def tried(api, method, path, body, values):
    with transaction.atomic():
        if body == "<file>":
            answer = api.upload(
                fill(path, values)[3:], SimpleUploadedFile("a.csv", b"+79991234567")
            )
        else:
            answer = api.call(method, f"/api/{fill(path, values)}", fill(body, values))
        transaction.set_rollback(True)
    return answer.status_code
