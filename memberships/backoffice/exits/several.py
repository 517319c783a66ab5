"""Terminating the people who are ticked in a list, and what came of it."""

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
from memberships.backoffice.base.statuses import link_to, status_of
from memberships.backoffice.exits import doors, termination
from memberships.backoffice.exits.handover import as_successors, leaving_too, successors_in
from memberships.backoffice.people.agent import why_out_of_reach
from memberships.errors import CardHasAccount, Unavailable
from memberships.lib import phones
from memberships.models import CardFields
from memberships.operations.handover import Handover
from memberships.operations.terminate_many import AT_ONCE, MOST, ONLY_NOW, terminate_many
from memberships.pages.hooks import collect
from memberships.ports.accounts import register
from memberships.vocabulary import JobKind


class TerminateMany(TickedPage):
    needs = MANAGE_OFFICE
    title, submit, is_dangerous = _("Terminating several people"), _("Terminate them all"), True
    form_class = termination.TerminationForm
    returns_to, most = "team", MOST
    import_id: UUID | None = None

    def find(self, ids: list[UUID]) -> Any:
        return queries.ticked_cards(self.request.rights, ids)

    @property
    def working(self) -> list[Any]:
        return [card for card in self.ticked if not card.listed_until]

    def on_paper(self) -> dict[UUID, CardFields]:
        return {}

    def obstacle(self) -> Any:
        return None if self.working else _("All of these have already left.")

    def get_form_kwargs(self) -> dict[str, Any]:
        about: dict[str, Any] = {
            "rights": self.request.rights,
            "leaver_id": None,
            "processes": None,
        }
        about["clients_in"] = register().handing_over(self.request.agency.id)
        return {**super().get_form_kwargs(), **about, "agency": self.request.agency}

    def facts(self) -> dict[Any, object]:
        return {f"{card} {phones.display(card.phone)}": status_of(card) for card in self.ticked}

    def consequences(self) -> list[Any]:
        unclaimed = _("Those who have not signed in have no access to PIN, and get no SMS.")
        has_agents = any(card.membership_id for card in self.working)
        has_others = any(card.is_unclaimed for card in self.working)
        said = termination.CONSEQUENCES * has_agents + [unclaimed] * has_others
        return [*said, *doors.left_to_people(self.request.agency.id, self.working)]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        rights, going = self.request.rights, {}
        roles = termination.manager_roles(self.request)
        for card in self.working:
            user_id, why = card.agent_user_id, None
            if card.is_unclaimed:
                why = chosen.get("effective_at") and ONLY_NOW
                why = CardHasAccount.title if card.manager_id else why
            elif user_id in roles:
                why = why_out_of_reach(rights, user_id)
            if why:
                yield _("%(name)s will not be terminated. %(why)s") % {"name": card, "why": why}
            elif user_id:
                going[user_id] = card
                yield from termination.side_effects(self.request, card, card, roles)
        if any(card.leaves_at for card in going.values()):
            yield _(
                "An exit that is already scheduled keeps its terms and its note. Unless you name "
                "successors here, it keeps its own too, even if the agent chose them."
            )
        yield from as_successors(rights, going)
        yield from termination.if_just_past(chosen)
        yield from leaving_too(rights, successors_in(chosen))

    def panels(self) -> list[Panel]:
        loads = self._loads()
        rows = [
            [card, components.phone(card.phone), status_of(card), loads.get(card.agent_user_id, 0)]
            for card in self.ticked
        ]
        headings = [_("Name"), _("Phone"), _("Status"), _("Live work")]
        return [Panel(f"{_('Selected people')}: {len(rows)}", headings, rows)]

    def _loads(self) -> Mapping[UUID, object]:
        """Return each agent's amount of live work, by user id.

        An outside CRM is asked only about the first few agents, and no more once it fails to
        answer. The rest show as not known.
        """
        agency_id = self.request.agency.id
        ids = [card.agent_user_id for card in self.working if card.agent_user_id]
        if hooks.live_work_counts.has_listeners():
            return dict(collect(hooks.live_work_counts, company_id=agency_id, user_ids=ids))
        loads: dict[UUID, object] = dict.fromkeys(ids, _("Not known"))
        with suppress(Unavailable):
            for user_id in ids[:AT_ONCE]:
                live = ports.executor_guard().live_work(user_id=user_id, company_id=agency_id)
                loads[user_id] = len(live)
        return loads

    def act(
        self,
        handover: Handover,
        effective_at: datetime | None,
        note: str,
        by_agreement: bool,
        **why: Any,
    ) -> Any:
        for_all, own = {name: value for name, value in why.items() if value}, self.on_paper()
        on_paper: Any = {card.id: {**own.get(card.id, {}), **for_all} for card in self.working}
        batch = terminate_many(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            card_ids=[card.id for card in self.working],
            effective_at=effective_at,
            handover=handover,
            note=note,
            by_agreement=by_agreement,
            on_paper=on_paper,
            import_id=self.import_id,
        )
        if batch.lines.filter(is_settled=False).exists():
            return redirect(url("terminations", batch.company_id, batch.id))
        for line in batch.lines.select_related("card", "membership").order_by("id"):
            if line.refusal:
                messages.error(self.request, f"{line.card}: {line.refusal}")
            elif line.membership:
                messages.success(self.request, termination.outcome(line.membership))
            else:
                messages.success(self.request, termination.outcome_of_card(line.card))
        return redirect(self.get_success_url())


class Terminations(Page):
    """The page with a batch's progress, and the people whom it could not terminate."""

    needs, title = MANAGE_OFFICE, TerminateMany.title
    template_name = "backoffice/progress.html"

    def load(self, batch_id: UUID) -> None:
        self.batch = queries.one(queries.batches(self.request.rights).filter(id=batch_id))

    @cached_property
    def lines(self) -> list[Any]:
        return list(self.batch.lines.select_related("card", "membership").order_by("id"))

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
        rows = [[link_to(line.card), line.refusal] for line in self.lines if line.refusal]
        title = _("Not terminated: %d") % len(rows)
        return [Panel(title, [_("Name"), _("Reason")], rows)] if rows else []

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        settled = sum(line.is_settled for line in self.lines)
        if settled < len(self.lines):
            kwargs["progress"] = Progress.of_rows(settled, len(self.lines))
        return super().get_context_data(**kwargs)
