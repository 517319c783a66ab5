"""Comparing a staff list with the team."""

import io
from datetime import date

from tests.support.api import Api, ok
from tests.support.factories import hire

HEADER = "ФИО;Телефон;Таб. номер;Подразделение;Должность;Принят;Уволен;Причина\n"


def staff_of(agency, name, number, **card):
    card = {"personnel_number": number, "started_on": date(2021, 3, 1), **card}
    return hire(agency, card=card, full_name=name)


def compared(agency, lines, caller=None):
    file = io.BytesIO((HEADER + lines).encode())
    route = f"companies/{agency.id}/staff-comparison"
    return ok((caller or Api(agency.head)).upload(route, file))


def groups(answer):
    """Each group that has anyone, with their rows, or their names if they have none."""
    lists = {name: found for name, found in answer.items() if isinstance(found, list) and found}
    lists.pop("unusedColumns", None)
    return {
        name: [each["row"] or each["fullName"] for each in found] for name, found in lists.items()
    }
