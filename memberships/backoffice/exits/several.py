"""Terminating the agents who are ticked in a list, and what came of it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import jobs, ports, queries
from memberships.access import MANAGE_OFFICE, MANAGE_USERS
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, Progress, url
from memberships.backoffice.base.pages import Page, TickedPage
from memberships.backoffice.base.statuses import status_of
from memberships.backoffice.exits import termination
from memberships.backoffice.exits.handover import as_successors, leaving_too, successors_in
from memberships.backoffice.people.agent import why_out_of_reach
from memberships.errors import Unavailable
from memberships.lib import phones
from memberships.models import CardFields
from memberships.operations.handover import Handover
from memberships.operations.terminate_many import AT_ONCE, MOST, terminate_many
from memberships.pages.hooks import collect
from memberships.vocabulary import JobKind


class TerminateMany(TickedPage):
    needs = MANAGE_OFFICE
    title, submit, is_dangerous = _("Terminating several agents"), _("Terminate them all"), True
    form_class = termination.TerminationForm
    returns_to, most = "team", MOST
    import_id: UUID | None = None

    def find(self, ids: list[UUID]) -> Any:
        return queries.roster(self.request.rights).filter(id__in=ids).order_by("card__search_name")

    @property
    def memberships(self) -> list[Any]:
        return [membership for membership in self.ticked if not membership.left_at]

    def on_paper(self) -> dict[UUID, CardFields]:
        return {}

    def obstacle(self) -> Any:
        return None if self.memberships else _("All of these have already left.")

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {"rights": self.request.rights, "leaver_id": None, "processes": None}
        return {**super().get_form_kwargs(), **about}

    def facts(self) -> dict[Any, object]:
        return {f"{m.card} {phones.display(m.card.phone)}": status_of(m) for m in self.ticked}

    def intro(self) -> list[Any]:
        return list(termination.CONSEQUENCES)

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        rights, going = self.request.rights, {}
        roles = termination.manager_roles(self.request)
        for membership in self.memberships:
            user_id = membership.agent_user_id
            if user_id in roles and (why := why_out_of_reach(rights, user_id)):
                who = {"name": membership.card, "why": why}
                yield _("%(name)s will not be terminated. %(why)s") % who
            else:
                going[user_id] = membership.card
                yield from termination.side_effects(self.request, membership, roles)
        yield from as_successors(rights, going)
        yield from termination.if_just_past(chosen)
        yield from leaving_too(rights, successors_in(chosen))

    def panels(self) -> list[Panel]:
        loads = self._loads()
        rows = [
            [m.card, components.phone(m.card.phone), status_of(m), loads.get(m.agent_user_id, 0)]
            for m in self.ticked
        ]
        headings = [_("Name"), _("Phone"), _("Status"), _("Live work")]
        return [Panel(f"{_('Selected agents')}: {len(rows)}", headings, rows)]

    def _loads(self) -> Mapping[UUID, object]:
        """An outside CRM is asked about the first few, until it fails to answer."""
        agency_id, ids = self.request.agency.id, [m.agent_user_id for m in self.memberships]
        if hooks.live_work_counts.has_listeners():
            return dict(collect(hooks.live_work_counts, company_id=agency_id, user_ids=ids))
        loads: dict[UUID, object] = dict.fromkeys(ids, _("Not known"))
        with suppress(Unavailable):
            for user_id in ids[:AT_ONCE]:
                live = ports.executor_guard().live_work(user_id=user_id, company_id=agency_id)
                loads[user_id] = len(live)
        return loads

    def act(
        self, handover: Handover, effective_at: datetime | None, note: str, by_agreement: bool
    ) -> Any:
        batch = terminate_many(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            membership_ids=[membership.id for membership in self.memberships],
            effective_at=effective_at,
            handover=handover,
            note=note,
            by_agreement=by_agreement,
            on_paper=self.on_paper(),
            import_id=self.import_id,
        )
        if batch.lines.filter(is_settled=False).exists():
            return redirect(url("terminations", batch.company_id, batch.id))
        for line in batch.lines.select_related("membership__card").order_by("id"):
            if line.refusal:
                messages.error(self.request, f"{line.membership.card}: {line.refusal}")
            else:
                messages.success(self.request, termination.outcome(line.membership))
        return redirect(self.get_success_url())


class Terminations(Page):
    """A batch's progress, and those whom it could not terminate."""

    needs, title = MANAGE_OFFICE, TerminateMany.title
    template_name = "backoffice/progress.html"

    def load(self, batch_id: UUID) -> None:
        self.batch = queries.one(queries.batches(self.request.rights).filter(id=batch_id))

    @cached_property
    def lines(self) -> list[Any]:
        return list(self.batch.lines.select_related("membership__card").order_by("id"))

    def intro(self) -> list[Any]:
        done = sum(line.is_settled and not line.refusal for line in self.lines)
        text = _("Terminations scheduled: %d.") if self.batch.effective_at else _("Terminated: %d.")
        failing = jobs.of(JobKind.TERMINATIONS, self.batch.id).exclude(error="")
        held_up = _("The next termination has failed, and will be tried again shortly.")
        return [text % done, *[held_up] * failing.exists()]

    def buttons(self) -> list[Link]:
        agency_id, import_id = self.batch.company_id, self.batch.import_id
        found = [Link(_("Open the team"), url("team", agency_id), returns=False)]
        if import_id and MANAGE_USERS in self.request.rights:
            back = url("import_preview", agency_id, import_id)
            found.insert(0, Link(_("Back to the import"), back, "primary", returns=False))
        return found

    def panels(self) -> list[Panel]:
        rows = [
            [Link(str(card), url("agent", card.company_id, card.agent_user_id)), line.refusal]
            for line in self.lines
            if line.refusal and (card := line.membership.card)
        ]
        title = _("Not terminated: %d") % len(rows)
        return [Panel(title, [_("Name"), _("Reason")], rows)] if rows else []

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        settled = sum(line.is_settled for line in self.lines)
        if settled < len(self.lines):
            kwargs["progress"] = Progress.of_rows(settled, len(self.lines))
        return super().get_context_data(**kwargs)
