"""Leaving one agency, or all of them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from memberships import access, ports, queries
from memberships.access import Rights
from memberships.errors import HasActiveProcesses, Refusal
from memberships.models import Company
from memberships.operations import leave
from memberships.operations.handover import Handover
from memberships.pages.exit_page import ExitPage
from memberships.pages.fields import LineField
from memberships.portal.pages import ActionPage
from memberships.vocabulary import MANAGER_ROLES, ProcessKind, UserType
from outbox import db

# The page must stay light, and has no script to search with.
_LISTED_PEOPLE, _LISTED_WORK, _ALL_OPTIONS = 25, 80, 400

_LAST_HEAD = _(
    "You are the only head of %s who can work, and it cannot be left without one. Appoint another "
    "head in the back-office, under “Managers”, and then come back."
)
_GONE = _("A colleague whom you chose can no longer take work here. Choose again.")
_NOBODY = _("Nobody else can take work here now. Ask a manager what to do with yours.")
_PAUSED = _("Your access is paused, and you have live work. A manager must reassign it.")


def _title(process: ports.Process) -> str:
    kind = ProcessKind(process.kind).label if process.kind in ProcessKind.values else process.kind
    return f"{kind}: {Truncator(process.title).chars(80)}"


def _labels(people: Collection[Any]) -> dict[UUID, str]:
    """Namesakes are told apart by their office, and by the last digits of their phone."""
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
    """Colleagues are shown by name only. In a large agency a button finds more of them."""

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
                label=_title(process),
                choices=[("", _("The common successor")), *people],
                coerce=UUID,
                required=False,
                error_messages={"invalid_choice": _GONE},
            )
        self.listed = [_title(process) for process in processes[len(with_own) : _LISTED_WORK]]
        self.unlisted = len(processes[_LISTED_WORK:])

    def _people(self, rights: Rights, leaver_id: UUID) -> list[tuple[str, str]]:
        """Those already chosen, and the first of those who match the search."""
        others = queries.colleagues(rights).exclude(id=leaver_id).order_by("known_order", "id")
        search = self.data.get("name", "").replace("\0", "")[:100]
        found = list(
            others.filter(queries.matching_name(search, field="known_order"))[: _LISTED_PEOPLE + 1]
        )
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


class Leave(ExitPage, ActionPage):
    submit, is_dangerous = _("Leave the agency"), True
    template_name = "portal/leave.html"
    form_class = SuccessorsForm

    def lock(self, company_id: UUID) -> None:
        person = self.request.person
        works_there = access.active_membership(person.id, company_id)
        self.lock_exit(person, person.id, [company_id] if works_there else [])

    def setup(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        own = queries.memberships().filter(agent_user=request.person, company=kwargs["company_id"])
        self.membership: Any = queries.one(own.order_by("-joined_at"))
        self.ids: dict[str, Any] = {
            "company_id": self.membership.company_id,
            "user_id": request.person.id,
        }
        self.title = _("Leaving %s") % self.membership.company
        timezone.activate(self.membership.company.zone)

    @cached_property
    def processes(self) -> list[ports.Process]:
        return self.live_work(**self.ids)

    def obstacle(self) -> Any:
        membership = self.membership
        if membership.left_at or (
            membership.terminates_at and membership.terminates_at <= db.now()
        ):
            return _("You no longer work in this agency.")
        if queries.is_last_head(**self.ids):
            return _LAST_HEAD % membership.company
        return _PAUSED if membership.paused_since and self.processes else None

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {
            "rights": access.rights_of(self.request.person, self.ids["company_id"]),
            "leaver_id": self.ids["user_id"],
            "processes": self.processes,
        }
        return {**super().get_form_kwargs(), **about}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "find" in request.POST:
            return self.render_to_response(self.get_context_data())
        return super().post(request, *args, **kwargs)

    def facts(self) -> dict[Any, object]:
        return {_("Live work"): len(self.processes)}

    def revision(self) -> object:
        return self.membership.etag

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        roles = self.request.person.roles.filter(company=self.ids["company_id"])
        for held in roles.filter(role__in=MANAGER_ROLES):
            yield _("You also lose the role “%s”.") % held.get_role_display()
        if self.membership.paused_since:
            yield _("After a pause, only a new invitation lets you join again.")

    def explain(self, refusal: Refusal) -> str:
        return (
            str(_("Choose who takes over your live work."))
            if isinstance(refusal, HasActiveProcesses)
            else str(refusal)
        )

    def act(self, handover: Handover) -> Any:
        leave.leave_agency(
            actor=self.request.person,
            company_id=self.ids["company_id"],
            handover=self.with_live_work(handover),
            etags=[self.membership.etag],
        )
        return _("You have left %(agency)s. Your own statistics stay with you.") % {
            "agency": self.membership.company
        }


class BecomeInvestor(ExitPage, ActionPage):
    title = submit = _("Become an investor")
    is_dangerous = True

    def lock(self) -> None:
        person = self.request.person
        held = person.roles.exclude(company=None).values_list("company", flat=True)
        self.lock_exit(person, person.id, set(held))

    @cached_property
    def agencies(self) -> list[Company]:
        return list(
            Company.objects.filter(roles__user=self.request.person).distinct().order_by("name")
        )

    def obstacle(self) -> Any:
        person = self.request.person
        if person.type == UserType.INVESTOR and not self.agencies:
            return _("You are already an investor.")
        for agency in self.agencies:
            if queries.is_last_head(agency.id, person.id):
                return _LAST_HEAD % agency
            if self.live_work(person.id, agency.id):
                return (
                    _(
                        "You have live work in %s. Leave that agency first, or ask a manager to "
                        "reassign it."
                    )
                    % agency
                )
        return None

    def facts(self) -> dict[Any, object]:
        return {_("Agencies"): ", ".join(map(str, self.agencies))}

    def intro(self) -> list[Any]:
        return [
            _(
                "You stop being an agent. Your record and your commissions stay, and you can "
                "become an agent again."
            )
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        for agency in self.agencies:
            yield _("You leave %s, and lose every role there.") % agency

    def act(self) -> Any:
        leave.become_investor(actor=self.request.person, handover=self.with_live_work())
        return _("You are an investor now.")
