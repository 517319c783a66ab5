"""The form that chooses who takes a leaver's live work, and the warnings about that choice."""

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
from memberships.backoffice.base.forms import PeopleField, PickerForm, picker_choices
from memberships.backoffice.people.agent import SHOWN_PROCESSES, live_work_panel
from memberships.lib.formats import moment
from memberships.models import Card, Resignation, ScheduledExit
from memberships.operations.handover import Handover
from memberships.operations.shared import successors
from memberships.pages.hooks import collect

_NEARBY = 50
_FIRST = ("nearby", "successor")


class HandoverForm(PickerForm):
    """A form for choosing successors who share the live work, and one for any single process.

    `processes` is None if the live work is not known. `clients_in` names the connected systems in
    which the successors also take clients. If the leaver's `card` is given, colleagues from their
    office are listed first.
    """

    def __init__(
        self,
        *,
        rights: Rights,
        leaver_id: UUID | None,
        processes: list[ports.Process] | None,
        clients_in: Sequence[str] = (),
        card: Card | None = None,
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
        if card and "successor" in pickers:
            self._add_nearby(rights, card, pickers["successor"])
        self.add_pickers(rights, pickers, but=leaver_id)

    def _add_nearby(self, rights: Rights, card: Card, picker: dict[str, Any]) -> None:
        """Add checkboxes for colleagues in the leaver's office, the least busy first.

        Successors who are already named are listed above them, and ticked.
        """
        named = self.initial.get("successor", [])
        people = queries.colleagues_beside(rights, card, _NEARBY, also=named)
        if choices := picker_choices(rights, people, by_load=True):
            choices.sort(key=lambda choice: [*named, choice[0]].index(choice[0]))
            self.initial = {**self.initial, "nearby": named, "successor": []}
            boxes = forms.CheckboxSelectMultiple(choices=choices)
            self.fields["nearby"] = PeopleField(label=picker["label"], required=False, widget=boxes)
            picker["label"] = _("Anyone else who takes it")

    def first_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _FIRST if name in self.fields]

    def main_fields(self) -> list[forms.BoundField]:
        return [each for each in self if not (each.name in _FIRST or each.name.startswith("to_"))]

    def panel(self) -> Panel:
        """Return the panel of live work, folded unless an item has a successor of its own."""
        more = collect(hooks.work_lists, **self._who)
        panel = live_work_panel(
            self.processes, _("Its own successor"), lambda p: self[f"to_{p.id}"], more=more
        )
        if not self.processes:
            return panel
        title = _("Give single items to someone else (live work: %d)") % len(self.processes)
        is_used = any(each.value() for each in self if each.name.startswith("to_"))
        return replace(panel, title=title, is_folded=not is_used)

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        named = {UUID(name[3:]): data.pop(name) for name in list(data) if name.startswith("to_")}
        by_process = {process_id: user_id for process_id, user_id in named.items() if user_id}
        common = dict.fromkeys(id_ for name in _FIRST for id_ in data.pop(name, []))
        return {"handover": Handover.among(list(common), by_process), **data}


def chosen_before(schedule: ScheduledExit) -> dict[str, Any]:
    """Return a `HandoverForm`'s initial values: the successors named for a scheduled exit."""
    handover = replace(successors.as_scheduled(schedule), fallback_id=None)
    own = {f"to_{process_id}": user_id for process_id, user_id in handover.by_process.items()}
    return {"handover": handover, "successor": handover.common_ids, **own}


def as_successors(rights: Rights, names: Mapping[UUID, object]) -> Iterator[str]:
    """Yield a warning for each scheduled exit that names one of these people as a successor.

    Exits in every office count, even those outside the caller's own.
    """
    named = (
        (names[user_id], schedule)
        for schedule in queries.counting_on(rights.over_all_offices(), names)
        for user_id in sorted(Handover.from_stored(schedule.handover).user_ids & names.keys())
    )
    for name, schedule in named:
        who = {
            "name": name,
            "leaver": schedule.membership.card,
            "when": moment(schedule.effective_at),
        }
        if not rights.covers(schedule.membership.card.office_id):
            yield _("%(name)s is to take the work of someone in another office.") % who
        elif isinstance(schedule, Resignation):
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
    """Yield a warning for each of these successors who is also due to leave.

    The head of an office is not told how or when someone in another office leaves.
    """
    theirs = Q(membership__agent_user__in=user_ids)
    for schedule in queries.scheduled_exits(rights.over_all_offices(), theirs):
        card = schedule.membership.card
        if rights.covers(card.office_id):
            who = {"name": card, "when": moment(schedule.effective_at)}
            yield _("%(name)s, who would take the work, is leaving too, on %(when)s.") % who
        else:
            name = card.full_name or _("A colleague")
            yield _("%s, who would take the work, is due to leave too.") % name


def successors_in(chosen: Mapping[str, Any]) -> set[UUID]:
    return chosen["handover"].user_ids if "handover" in chosen else set()
