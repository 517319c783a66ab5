"""Who takes a leaver's live work: the form, and what to warn of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import Rights
from memberships.backoffice import hooks
from memberships.backoffice.base.components import Panel
from memberships.backoffice.base.forms import PickerForm
from memberships.backoffice.people.agent import SHOWN_PROCESSES, live_work_panel
from memberships.lib.formats import moment
from memberships.models import Resignation, ScheduledExit
from memberships.operations.handover import Handover
from memberships.operations.shared import successors
from memberships.pages.hooks import collect


class HandoverForm(PickerForm):
    """Successors who share the live work, and one for each process that should go elsewhere.

    `processes` is None where they are not known. `clients_in` names the connected systems in which
    the successors also take clients.
    """

    def __init__(
        self,
        *,
        rights: Rights,
        leaver_id: UUID | None,
        processes: list[ports.Process] | None,
        clients_in: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.processes, self._who = (
            processes or [],
            {"company_id": rights.company_id, "user_id": leaver_id},
        )
        pickers: dict[str, dict[str, Any]] = {
            f"to_{process.id}": {
                "required": False,
                "hint": _("The common successor"),
                "label": _("The successor for “%s”") % process.title,
            }
            for process in self.processes[:SHOWN_PROCESSES]
        }
        if processes != [] or clients_in:
            pickers["successor"] = {
                "required": False,
                "several": True,
                "label": _("Who takes over the live work"),
                "help_text": _("Choose several people, and they get equal shares."),
            }
        if clients_in:
            pickers["successor"]["help_text"] = _(
                "They share the work equally, and the clients in “%s” too. If you name nobody, "
                "those clients wait a day, and then go to the head of the office or of the agency."
            ) % ", ".join(clients_in)
        self.add_pickers(rights, pickers, but=leaver_id)
        self.order_fields(["successor"])

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self if not field.name.startswith("to_")]

    def panel(self) -> Panel:
        more = collect(hooks.work_lists, **self._who)
        return live_work_panel(
            self.processes, _("Its own successor"), lambda p: self[f"to_{p.id}"], more=more
        )

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        named = {UUID(name[3:]): data.pop(name) for name in list(data) if name.startswith("to_")}
        by_process = {process_id: user_id for process_id, user_id in named.items() if user_id}
        return {"handover": Handover.among(data.pop("successor", []), by_process), **data}


def chosen_before(schedule: ScheduledExit) -> dict[str, Any]:
    """A `HandoverForm`'s initial values: those who are named for a scheduled exit."""
    handover = replace(successors.as_scheduled(schedule), fallback_id=None)
    own = {f"to_{process_id}": user_id for process_id, user_id in handover.by_process.items()}
    return {"handover": handover, "successor": handover.common_ids, **own}


def as_successors(rights: Rights, names: Mapping[UUID, object]) -> Iterator[str]:
    """Warnings, for each scheduled exit that counts on one of these people."""
    named = (
        (names[user_id], schedule)
        for schedule in queries.counting_on(rights, names)
        for user_id in sorted(Handover.from_stored(schedule.handover).user_ids & names.keys())
    )
    for name, schedule in named:
        who = {
            "name": name,
            "leaver": schedule.membership.card,
            "when": moment(schedule.effective_at),
        }
        if isinstance(schedule, Resignation):
            yield _("%(name)s is to take the work of %(leaver)s on %(when)s.") % who
        else:
            yield (
                _(
                    "%(name)s is to take the work of %(leaver)s on %(when)s. With no other "
                    "successor, that termination will be held up."
                )
                % who
            )


def leaving_too(rights: Rights, user_ids: set[UUID]) -> Iterator[str]:
    for schedule in queries.scheduled_exits(rights, Q(membership__agent_user__in=user_ids)):
        who = {"name": schedule.membership.card, "when": moment(schedule.effective_at)}
        yield _("%(name)s, who would take the work, is leaving too, on %(when)s.") % who


def successors_in(chosen: Mapping[str, Any]) -> set[UUID]:
    return chosen["handover"].user_ids if "handover" in chosen else set()
