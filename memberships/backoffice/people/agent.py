"""An agent's page."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import Rights, lasting
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.office_fields import offers_choice, open_offices
from memberships.backoffice.base.statuses import first_day, last_day, status_of, tenure_of
from memberships.backoffice.exits.forecast import Forecast, announcement
from memberships.backoffice.people import items
from memberships.backoffice.people.cards import sharing_number, unconfirmed_name, why_not_edited
from memberships.backoffice.people.profile import Profile, Section, Step
from memberships.errors import LastAgencyHead, NotFound, PermissionDenied, Unavailable
from memberships.lib import reasons
from memberships.lib.formats import day, moment
from memberships.models import Card, Membership, Pause, ScheduledTermination
from memberships.operations import matching, reinstate
from memberships.operations.terminate import may_cancel
from memberships.pages import returning_work
from memberships.pages.hooks import collect
from memberships.ports.guards import trouble_with
from memberships.vocabulary import CompanyStatus, ProcessKind

SHOWN_PROCESSES = 100


def kind_of(process: Any) -> Any:
    return ProcessKind(process.kind).label if process.kind in ProcessKind.values else process.kind


def live_work_panel(processes: list[ports.Process], *extra: Any, more: Any = ()) -> Panel:
    """Return a panel that lists live work.

    `extra` adds a column: pass its heading, and a function that returns the cell for a process.
    """
    shown = processes[:SHOWN_PROCESSES]
    hidden = (
        [_("Not shown: %d more.") % (len(processes) - len(shown))]
        if processes[SHOWN_PROCESSES:]
        else []
    )
    return Panel(
        _("Live work"),
        [_("Type"), _("Title"), *extra[:1]],
        [[kind_of(p), p.title, *(cell(p) for cell in extra[1:])] for p in shown],
        empty=_("No live leads, deals or fixations."),
        footer=[*hidden, *more] if processes else "",
    )


def why_out_of_reach(rights: Rights, user_id: UUID, *, would_go: bool = True) -> Any:
    """Return why an operation would refuse to let this manager act on that person, or None.

    Set `would_go` for a step that takes the person's access away, which the last head must keep.
    """
    if (held := queries.managers(rights).filter(user=user_id).first()) is None:
        return None
    try:
        rights.require_reach(held.role)
    except PermissionDenied as refusal:
        return str(refusal)
    is_last = would_go and queries.is_last_head(rights.company_id, user_id)
    return LastAgencyHead.title if is_last else None


def cut_off_button(rights: Rights, card: Card) -> list[Link]:
    if card.listed_until or not card.owner_id or why_out_of_reach(rights, card.owner_id):
        return []
    pauses = Pause.objects.filter(lasting(), company=card.company_id, user=card.owner_id)
    if pauses.exclude(cut_off_at=None).exists():
        return []
    return [Link(_("Cut off"), url("cut_off", card.company_id, card.owner_id))]


def since_when(pause: Pause) -> str:
    if pause.is_cut_off:
        return _("They have been cut off since %s.") % moment(pause.cut_off_at)
    return _("Their access has been paused since %s.") % moment(pause.since)


class AgentPage(Profile):
    def load(self, user_id: UUID) -> None:
        periods = queries.roster(self.request.rights).filter(agent_user=user_id)
        self.memberships = list(periods.select_related("invitation").order_by("-joined_at"))
        if not self.memberships:
            raise NotFound
        self.latest, self.agent = self.memberships[0], self.memberships[0].agent_user
        self.title, self.cards = str(self.latest.card), [each.card for each in self.memberships]
        self.schedules = queries.pending_exits(self.latest) if self.latest.leaves_at else []
        self.termination = next(
            (each for each in self.schedules if isinstance(each, ScheduledTermination)), None
        )
        self.items = list(self.latest.card.items.all())
        self.all_handed = queries.handed_work(self.request.rights, user_id)
        self.handed = list(self.all_handed.order_by("-at", "id")[:SHOWN_PROCESSES])
        people = {p.invitation.created_by_user_id for p in self.memberships if p.invitation}
        people |= {p.updated_by_user_id for p in self.memberships}
        people |= {each.successor_id for each in self.handed}
        people |= {each.decided_by_id for each in self.schedules}
        people |= {item.closed_by_id for item in self.items}
        people |= {p.created_by_user_id for p in self.memberships}
        self.names = queries.known_to(self.request.rights, people)
        self.may_edit = not why_not_edited(self.request.rights, self.latest.card)
        self._load_live_work()

    def _load_live_work(self) -> None:
        self.who = {"user_id": self.agent.id, "company_id": self.request.agency.id}
        self.processes, self.crm_trouble, self.forecast = None, "", None
        try:
            self.processes = ports.executor_guard().live_work(**self.who)
        except Unavailable as error:
            self.crm_trouble = trouble_with(error)
        if self.schedules:
            self.forecast = Forecast(self.request.rights, self.schedules[0], self.processes)

    def state(self) -> str:
        return status_of(self.latest)

    def intro(self) -> list[Any]:
        found: list[Any] = []
        if self.latest.card.is_in_doubt:
            found.append(
                _("They left within a week of signing in, so it may have been the wrong person.")
            )
        if own := self.latest.card.other_name:
            found.append(_("In their own account this person is called %s.") % own)
        elif not self.latest.left_at and (sent := self.latest.invitation) and sent.has_lent_name:
            found.append(_("Their account had no name, and took the one on your invitation."))
        if not self.latest.left_at:
            card = self.latest.card
            found += [unconfirmed_name(card)] if card.awaits_name else []
            found += sharing_number(self.request.rights, card, card.personnel_number)
        found += [announcement(each) for each in self.schedules if each is not self.termination]
        if termination := self.termination:
            who = {
                "name": self.names.get(termination.scheduled_by_id) or _("The platform"),
                "when": moment(termination.effective_at),
            }
            text = _("%(name)s has scheduled a termination for %(when)s.")
            if termination.by_agreement:
                text = _("%(name)s has scheduled an exit by agreement for %(when)s.")
            found.append(text % who)
            if termination.note:
                found.append(_("Note: %(note)s") % {"note": termination.note})
            if termination.blocked_at:
                found.append(
                    _(
                        "It could not be carried out, though the agent has already lost access. "
                        "Press “Terminate” and name who takes the live work."
                    )
                )
        found += self.forecast.sentences() if self.forecast else []
        if self.latest.paused_since:
            pause = self.agent.pauses.filter(company=self.request.agency).latest("since")
            found.append(since_when(pause))
            if pause.note:
                found.append(_("Note: %(note)s") % {"note": pause.note})
        return [*found, *items.what_they_lack(self.latest.card, self.items), *self._coming_back()]

    def _coming_back(self) -> Iterator[Any]:
        rights, latest = self.request.rights, self.latest
        if latest.left_at is None:
            undone = latest.invitation and latest.invitation.reinstates
            yield from filter(None, [undone and returning_work.afterwards(undone)])
            return
        theirs = Q(reinstates=latest) | Q(phone=latest.card.phone, reinstates=None)
        for sent in queries.among_sent(rights, queries.open_invitations()).filter(theirs):
            if sent.reinstates_id:
                text = _("The offer to reinstate them awaits their answer until %s.")
            else:
                text = _("An invitation awaits their answer until %s.")
            revoke = Link(_("Revoke"), url("revoke_invitation", sent.company_id, sent.id))
            yield components.cell([text % moment(sent.expires_at), revoke], self.request.path)
            if sent.reinstates_id:
                yield returning_work.beforehand(latest)

    def buttons(self) -> list[Link]:
        if not self.may_edit:
            return []
        card = self.latest.card
        ids = card.company_id, card.id
        found = [Link(_("Edit the card"), url("card", *ids))]
        found += self._for_leaver() if self.latest.left_at else self._for_agent()
        found.append(Link(items.TITLE, url("items", card.company_id, self.latest.id), is_rare=True))
        if not matching.obstacle_to_taking_back(card):
            address, is_rare = url("take_back", *ids), not card.is_in_doubt
            found.append(Link(_("The wrong person signed in"), address, is_rare=is_rare))
        return found + [Link(_("They really left"), url("confirm_exit", *ids))] * card.is_in_doubt

    def _for_leaver(self) -> Iterator[Link]:
        agency, rights = self.request.agency, self.request.rights
        is_barred = self.agent.erased_at or reinstate.is_out_of_reach(rights, self.latest)
        if agency.status == CompanyStatus.ACTIVE and not is_barred:
            yield Link(_("Invite again"), url("invite", agency.id, agent=self.agent.id))
            if not reinstate.obstacle(self.latest, timezone.now()):
                yield Link(_("Reinstate"), url("reinstate", agency.id, self.agent.id))

    def _for_agent(self) -> Iterator[Link]:
        agency, rights, latest = self.request.agency, self.request.rights, self.latest
        person, period = (agency.id, self.agent.id), (agency.id, latest.id)
        yield from cut_off_button(rights, latest.card)
        if offers_choice(rights, open_offices(rights)):
            yield Link(_("Transfer"), url("transfer", agency.id, id=latest.id), is_rare=True)
        if why_out_of_reach(rights, self.agent.id, would_go=False):
            return
        may_go = not why_out_of_reach(rights, self.agent.id)
        if latest.paused_since:
            yield Link(_("Resume access"), url("resume", *person))
            yield Link(_("Change the pause"), url("change_pause", *person), is_rare=True)
        elif may_go:
            yield Link(_("Pause access"), url("pause", *person), is_rare=True)
        if self.schedules:
            yield Link(_("Name successors"), url("successors", *period))
        if may_go:
            yield Link(_("Terminate"), url("terminate", *period))
        if self.termination and may_cancel(self.request.caller, self.termination):
            yield Link(_("Change the date"), url("move_termination", *period))
            yield Link(_("Cancel the termination"), url("cancel_termination", *period))

    def sections(self) -> list[Section]:
        things = items.items_panel(self.items, self.names, self.may_edit)
        money = collect(hooks.agent_panels, request=self.request, agent=self.agent)
        work = [self._live_work(), *self._handed_work()]
        if self.request.agency.hides_work:
            money, work = [], [panel for panel in work if panel.rows]
        return [
            Section("things", _("Things"), [things]),
            Section("work", _("Work"), work),
            Section("money", _("Money"), money),
        ]

    def periods(self) -> Iterator[Step]:
        for period in reversed(self.memberships):
            card, links = period.card, []
            if self.may_edit and self.request.rights.covers(card.office_id):
                links.append(Link(_("Correct"), url("card", card.company_id, card.id)))
            yield Step(card.listed_from, first_day(card), self._how_it_began(period), links)
            links = [Link(_("The exit"), url("exit", card.company_id, period.id))]
            if card.listed_until:
                yield Step(card.listed_until, last_day(card), self._how_it_ended(period), links)
            elif at := period.leaves_at:
                yield Step(at, day(at), status_of(period), links)

    def _how_it_began(self, period: Membership) -> Any:
        if period.invitation:
            text = _("Reinstated by %s") if period.invitation.reinstates_id else _("Invited by %s")
            return text % self.names[period.invitation.created_by_user_id]
        if (by_id := period.created_by_user_id) in (None, period.agent_user_id):
            return _("Open enrolment") if by_id else _("Imported")
        return _("Added by %s") % self.names[by_id]

    def _how_it_ended(self, period: Membership) -> str:
        by = self.names.get(period.updated_by_user_id)
        return components.lines(
            [
                components.beside([status_of(period), tenure_of(period)]),
                *filter(None, [reasons.shown(period.card.left_because)]),
                _("Who ended it: %s") % by if by else _("Imported"),
            ]
        )

    def _live_work(self) -> Panel:
        if self.processes is None:
            return Panel(_("Live work"), [], [], empty=self.crm_trouble)
        goes_to = [_("Goes to"), self.forecast.taker] if self.forecast else []
        return live_work_panel(self.processes, *goes_to, more=collect(hooks.work_lists, **self.who))

    def _handed_work(self) -> list[Panel]:
        rows = [
            [
                moment(each.at),
                kind_of(each),
                each.title,
                self.names[each.successor_id],
                moment(each.given_back_at),
            ]
            for each in self.handed
        ]
        headings = [_("When"), _("Type"), _("Title"), _("Who took it"), _("Given back")]
        hidden = self.all_handed.count() - len(rows) if len(rows) == SHOWN_PROCESSES else 0
        more = _("Not shown: %d more.") % hidden if hidden else ""
        return (
            [Panel(_("Work handed over at an exit"), headings, rows, footer=more)] if rows else []
        )
