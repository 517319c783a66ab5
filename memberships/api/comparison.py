"""Comparing an agency's own staff list with its team in PIN."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.utils import timezone
from rest_framework import parsers, serializers
from rest_framework.response import Response

from memberships import queries
from memberships.access import VIEW_USERS
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Output
from memberships.api.invitations import Spreadsheet
from memberships.api.shapes import Reason
from memberships.importing import comparison, memory, staff_file
from memberships.models import Card, ImportRow
from memberships.models.imports import Outcome
from memberships.spreadsheets import reading, table
from memberships.spreadsheets.choices import Choices
from outbox import db

_GROUPS: dict[str, str] = {
    Outcome.DISMISSED: "dismissed",
    Outcome.INVITED: "new",
    Outcome.ADDED: "new_staff",
    Outcome.ALREADY_INVITED: "invited",
    Outcome.FILLED: "changed",
    Outcome.PAST: "history",
    Outcome.CONFLICT: "conflicts",
    Outcome.ERROR: "bad_rows",
    Outcome.PASSED_OVER: "passed_over",
}
_FROM_ROW = ("personnel_number", "position", "office", "started_on", "ended_on")


class ComparedPerson(Output):
    """A person as the file describes them, or as their card does if they are not in the file."""

    row = serializers.IntegerField(allow_null=True, help_text="As the spreadsheet numbers it.")
    phone = serializers.CharField(allow_null=True)
    full_name = serializers.CharField()
    personnel_number = serializers.CharField(allow_null=True)
    position = serializers.CharField(allow_null=True)
    office = serializers.CharField(allow_null=True)
    started_on = serializers.DateField(allow_null=True)
    ended_on = serializers.DateField(allow_null=True)
    end_reason = Reason()
    card_id = serializers.UUIDField(allow_null=True, help_text="The one that it matches.")
    membership_id = serializers.UUIDField(allow_null=True)
    agent_user_id = serializers.UUIDField(allow_null=True)
    in_doubt = serializers.BooleanField(
        default=False, help_text="A dismissal that may be of another period or job. See `message`."
    )
    message = serializers.CharField(help_text="What differs, or what is wrong.")


class StaffComparison(Output):
    dismissed = ComparedPerson(many=True, help_text="Dismissed in the file, still working here.")
    leaving = ComparedPerson(
        many=True,
        help_text="Their `endedOn` is still to come, and no exit is scheduled for it. They are in "
        "another list, or counted as the same, too.",
    )
    absent = ComparedPerson(many=True, help_text="Working here, absent from the file.")
    new = ComparedPerson(many=True, help_text="Agents who are in the file, and not here.")
    new_staff = ComparedPerson(many=True, help_text="The same, for those who are not to be texted.")
    invited = ComparedPerson(many=True, help_text="In the file, and yet to accept.")
    changed = ComparedPerson(many=True, help_text="Their card differs from the file.")
    history = ComparedPerson(many=True, help_text="Past periods that are not recorded here.")
    conflicts = ComparedPerson(many=True, help_text="It is not clear whom these are about.")
    bad_rows = ComparedPerson(many=True)
    passed_over = ComparedPerson(many=True)
    same = serializers.IntegerField(help_text="How many rows agree with the cards.")
    unused_columns = serializers.ListField(child=serializers.CharField())


class StaffComparisonViewSet(ApiViewSet):
    parser_classes: Sequence[type[parsers.BaseParser]] = (parsers.MultiPartParser,)
    max_body_bytes = staff_file.LIMITS.file_bytes + 64 * 1024

    @endpoint({200: StaffComparison}, needs=VIEW_USERS, body=Spreadsheet, only_reads=True)
    def compare(self, company_id: UUID, body: Data) -> Response:
        """Compare a staff list with the team. It changes nothing, so any key may ask."""
        options = dict(body)
        sheets = reading.sheets(options.pop("file"), staff_file.LIMITS)
        choices = memory.recall(company_id, sheets, Choices.from_options(**options))
        found = table.read(
            sheets,
            staff_file.LIMITS,
            staff_file.COLUMNS,
            choices,
            instead=["personnel_number", *table.NAME_COLUMNS],
        )
        company = queries.company(company_id)
        with timezone.override(company.zone):
            rows = staff_file.rows(found, choices)
            comparison.compare(
                rights=self.rights,
                company=company,
                rows=rows,
                invite_again=choices.invite_again,
                as_head=True,
            )
        shown = [row for row in rows if row.outcome in _GROUPS]
        matched = db.among("id", {row.matched_id for row in shown if row.matched_id})
        cards: dict[Any, Card] = {
            card.id: card for card in queries.plain_cards(self.rights).filter(matched)
        }
        answer: dict[str, Any] = {name: [] for name in _GROUPS.values()}
        for row in shown:
            answer[_GROUPS[row.outcome]].append(_of_row(row, cards.get(row.matched_id)))
        answer["leaving"] = [
            _of_row(row, card) | {"ended_on": row.leaves_on}
            for row, card in comparison.leaving(self.rights, company, rows)
        ]
        absent = comparison.absent(self.rights, rows)
        answer |= {"absent": list(map(_of_card, absent)), "same": len(rows) - len(shown)}
        return Response(StaffComparison({**answer, "unused_columns": found.unused}).data)


def _of_row(row: ImportRow, card: Card | None) -> dict[str, Any]:
    return {
        **{name: row.card.get(name) for name in _FROM_ROW},
        "row": row.number,
        "phone": row.phone or None,
        "full_name": row.full_name,
        "end_reason": row.card.get("end_reason") or None,
        "card_id": card and card.id,
        "membership_id": card and card.membership_id,
        "agent_user_id": card and card.agent_user_id,
        "in_doubt": row.is_in_doubt,
        "message": row.message,
    }


def _of_card(card: Card) -> dict[str, Any]:
    own = ("phone", "full_name", "started_on", "ended_on", "membership_id", "agent_user_id")
    return {
        **{name: getattr(card, name) for name in own},
        "row": None,
        "card_id": card.id,
        "personnel_number": card.personnel_number or None,
        "position": card.position or None,
        "office": card.office_name or None,
        "end_reason": None,
        "message": "",
    }
