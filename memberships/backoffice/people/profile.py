"""What the pages of an agent and of someone with no account share: facts, a history and tabs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.statuses import first_day, last_day, marks_of, status_of, tenure_of
from memberships.lib import reasons
from memberships.lib.formats import day
from memberships.models import Card, Pause
from memberships.pages.hooks import collect

_SHOWN_PAUSES = 20


@dataclass(frozen=True)
class Step:
    """An entry in a person's history."""

    at: datetime
    when: object
    what: object
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Section:
    """A tab of a person's page. Its `name` is used in the URL's fragment and in the stylesheet."""

    name: str
    title: object
    panels: Sequence[Panel]

    @property
    def count(self) -> int:
        return len(self.panels[0].rows)


class Profile(Page):
    needs, template_name = VIEW_OFFICE, "backoffice/person.html"
    cards: list[Card]
    """The person's cards, latest first."""

    def state(self) -> str:
        return status_of(self.cards[0])

    def periods(self) -> Iterator[Step]:
        """Yield the history entries for the start and the end of each period of work."""
        raise NotImplementedError

    def sections(self) -> list[Section]:
        """Return the tabs that follow Accounts."""
        raise NotImplementedError

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        accounts = collect(hooks.card_panels, request=self.request, cards=self.cards)
        every = [Section("accounts", _("Accounts"), accounts), *self.sections()]
        sections = [section for section in every if section.panels]
        history = sorted([*self.periods(), *self._offices(), *self._pauses()], key=lambda s: s.at)
        return super().get_context_data(
            state=components.beside([self.state(), *marks_of(self.cards[0])]),
            facts=self._facts(),
            sections=sections,
            first_section=next((each for each in sections if each.count), sections[0]),
            history=history[::-1],
            **kwargs,
        )

    def _facts(self) -> dict[Any, object]:
        card = self.cards[0]
        found = {
            _("Position"): card.position,
            _("Office"): card.office_name,
            _("Phone"): card.phone and components.phone(card.phone),
            _("E-mail"): card.email,
            _("Personnel number"): card.personnel_number,
            _("Joined"): first_day(card),
            _("Left"): card.listed_until and last_day(card),
            _("Tenure"): tenure_of(card),
            _("Why they left"): reasons.shown(card.left_because),
            _("Note"): card.note,
        }
        return {label: value for label, value in found.items() if value}

    def _offices(self) -> Iterator[Step]:
        for office, since, until in reversed(queries.postings_of(self.cards)):
            text = _("In the office “%(office)s”")
            if until:
                text = _("In the office “%(office)s”, until %(until)s")
            yield Step(since, day(since), text % {"office": office, "until": day(until)})

    def _pauses(self) -> Iterator[Step]:
        card = self.cards[0]
        theirs = Pause.objects.filter(company=card.company_id, user__in=[card.owner_id])
        for pause in theirs.order_by("-since")[:_SHOWN_PAUSES]:
            text: Any = _("They were cut off") if pause.cut_off_at else _("Their access was paused")
            if until := pause.ended_at or pause.until:
                text = _("%(what)s, until %(until)s") % {"what": text, "until": day(until)}
            yield Step(pause.since, day(pause.since), text)
