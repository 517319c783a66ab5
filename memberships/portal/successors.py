"""The form on which an agent names who takes their live work."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import Rights
from memberships.models import HandedWork
from memberships.operations.handover import Handover
from memberships.pages.fields import LineField
from memberships.vocabulary import ProcessKind

# The page must stay light, and has no script to search with.
_LISTED_PEOPLE, _LISTED_WORK, _ALL_OPTIONS = 25, 80, 400

_GONE = _("A colleague whom you chose can no longer take work here. Choose again.")
_NOBODY = _("Nobody else can take work here now. Ask a manager what to do with yours.")


def title_of(process: ports.Process | HandedWork) -> str:
    kind = ProcessKind(process.kind).label if process.kind in ProcessKind.values else process.kind
    return f"{kind}: {Truncator(process.title).chars(80)}"


def _labels(people: Collection[Any]) -> dict[UUID, str]:
    """Return a label for each person, by id.

    Namesakes are told apart by their office, and by the last digits of their phone.
    """
    names = Counter(person.known_order for person in people)

    def label(person: Any) -> str:
        name = Truncator(str(person.known_name or _("No name")))
        if names[person.known_order] == 1:
            return name.chars(50)
        marks = filter(
            None, [Truncator(person.known_office or "").chars(15), f"…{person.phone[-4:]}"]
        )
        return f"{name.chars(30)} ({', '.join(marks)})"

    return {person.id: label(person) for person in people}


class SuccessorsForm(forms.Form):
    """A form for choosing successors among colleagues, who are shown by name only.

    In a large agency it lists only the first few, and has a search button for the rest.
    """

    def __init__(
        self, *, rights: Rights, leaver_id: UUID, processes: list[ports.Process], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.listed: list[str] = []
        self.unlisted, self.about_people = 0, ""
        if not processes:
            return
        people = self._people(rights, leaver_id)
        self.fields["successors"] = forms.TypedMultipleChoiceField(
            label=_("Who takes over the live work"),
            help_text=_("Choose several people, and they get equal shares."),
            choices=people,
            coerce=UUID,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            error_messages={"invalid_choice": _GONE},
        )
        with_own = processes[: min(_LISTED_WORK, _ALL_OPTIONS // (len(people) + 1))]
        for process in with_own:
            self.fields[f"to_{process.id}"] = forms.TypedChoiceField(
                label=title_of(process),
                choices=[("", _("The common successor")), *people],
                coerce=UUID,
                required=False,
                error_messages={"invalid_choice": _GONE},
            )
        self.listed = [title_of(process) for process in processes[len(with_own) : _LISTED_WORK]]
        self.unlisted = len(processes[_LISTED_WORK:])

    def _people(self, rights: Rights, leaver_id: UUID) -> list[tuple[str, str]]:
        """Return the choices: those already chosen, and the first few who match the search."""
        others = queries.colleagues(rights).exclude(id=leaver_id).order_by("known_order", "id")
        search = self.data.get("name", "").replace("\0", "")[:100]
        first = queries.first_colleagues(rights, search, _LISTED_PEOPLE + 2).exclude(id=leaver_id)
        by_name = queries.matching_name(search, field="known_order")  # and never by phone
        found = list(first.filter(by_name)[: _LISTED_PEOPLE + 1])
        if search or len(found) > _LISTED_PEOPLE:
            self.fields["name"] = LineField(
                label=_("Find a colleague by name"), required=False, widget=forms.SearchInput
            )
        if len(found) > _LISTED_PEOPLE:
            self.about_people = (
                _("Only the first %d are listed. Search for the others.") % _LISTED_PEOPLE
            )
        elif not found:
            self.about_people = str(_("Nobody has such a name.") if search else _NOBODY)
        chosen = list(others.filter(id__in=list(self._chosen_ids())))
        labels = _labels({person.id: person for person in [*chosen, *found]}.values())
        listed = {person.id for person in [*chosen, *found[:_LISTED_PEOPLE]]}
        return [(str(id_), label) for id_, label in labels.items() if id_ in listed]

    def _chosen_ids(self) -> Iterator[UUID]:
        for name in self.data:
            if name == "successors" or name.startswith("to_"):
                for value in self.data.getlist(name):  # type: ignore[attr-defined]
                    with suppress(ValueError):
                        yield UUID(value)

    def items(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("to_")]

    def clean(self) -> dict[str, Any]:
        data = super().clean() or {}
        named = {UUID(name[3:]): to for name, to in data.items() if name.startswith("to_") and to}
        return {"handover": Handover.among(data.get("successors", []), named)}
