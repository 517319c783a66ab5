"""The search that is on every page, and the one behind the pickers of colleagues."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import JsonResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from memberships import queries
from memberships.access import VIEW_OFFICE, VIEW_USERS
from memberships.backoffice.base.components import beside, url
from memberships.backoffice.base.forms import Form, SearchField, SearchForm, picker_choices
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.statuses import access_badges, link_to, marks_of, status_of
from memberships.lib import phones
from memberships.models import Card, Invitation
from memberships.models.card import COUNTED

_SHOWN, _FOUND_COLLEAGUES = 8, 20


@dataclass(frozen=True)
class Hit:
    name: object
    url: str
    details: str
    state: str = ""


@dataclass(frozen=True)
class Group:
    title: object
    hits: list[Hit]
    more_url: str


def _details(*parts: object) -> str:
    return " · ".join(map(str, filter(None, parts)))


def _of_card(card: Card) -> Hit:
    details = _details(card.position, card.office_name, phones.display(card.phone))
    return Hit(card, link_to(card).url, details, beside([status_of(card), *marks_of(card)]))


class Search(Page):
    needs, title = VIEW_OFFICE, _("Search")
    template_name = "backoffice/search.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = SearchForm(self.request.GET)
        self.text = form.cleaned_data["q"] if form.is_valid() else ""
        groups = [group for group in self._groups() if group.hits] if self.text else []
        return super().get_context_data(searched=self.request.GET.get("q", ""), groups=groups)

    def _groups(self) -> Iterator[Group]:
        rights = self.request.rights
        matching = queries.matching_card(rights.company_id, self.text)
        cards = queries.cards(rights).filter(matching, COUNTED)
        working = cards.filter(listed_until=None).order_by("search_name", "id")
        yield self._group(pgettext("people", "Working"), "team", working, _of_card)
        if VIEW_USERS in rights:
            yield self._group(_("Managers"), "managers", self._managers(), self._of_manager)
        sent = queries.invited_with_no_card(rights, self.text)
        yield self._group(
            pgettext("people", "Invited"),
            "invitations",
            sent,
            self._of_invitation,
            status="Pending",
        )
        left = cards.exclude(listed_until=None).order_by("-listed_until", "id")
        yield self._group(pgettext("people", "Left"), "leavers", left, _of_card)

    def _group(
        self,
        title: object,
        page: str,
        rows: QuerySet[Any],
        hit: Callable[[Any], Hit],
        **filters: str,
    ) -> Group:
        first = list(rows[: _SHOWN + 1])
        more_url = (
            url(page, self.request.agency.id, q=self.text, **filters) if first[_SHOWN:] else ""
        )
        return Group(title, list(map(hit, first[:_SHOWN])), more_url)

    def _managers(self) -> QuerySet[Any]:
        """Return the managers who match the search, and have no open card."""
        theirs = Q(agent_user=OuterRef("user")) | Q(manager=OuterRef("user"))
        has_card = Exists(
            queries.plain_cards(self.request.rights).filter(theirs, listed_until=None)
        )
        found = queries.matching_managers(self.request.rights, self.text)
        return found.filter(~has_card).order_by("id")

    def _of_manager(self, held: Any) -> Hit:
        details = _details(held.get_role_display(), phones.display(held.user.phone))
        state = beside(access_badges(held.user, held.paused_since, held.paused_until))
        return Hit(held.user, url("managers", held.company_id), details, state)

    def _of_invitation(self, sent: Invitation) -> Hit:
        number = phones.display(sent.phone)
        address = url("invitations", sent.company_id, q=sent.phone, status="Pending")
        return Hit(sent.full_name or number, address, _details(sent.get_role_display(), number))


class ColleagueSearch(Form):
    term = SearchField()
    but = forms.UUIDField(required=False)


class Colleagues(Page):
    """The JSON endpoint that the pickers of colleagues search."""

    needs = VIEW_OFFICE

    def get(self, request: Any, *args: Any, **kwargs: Any) -> JsonResponse:
        if not (form := ColleagueSearch(request.GET)).is_valid():
            return JsonResponse({"results": []})
        found = queries.first_colleagues(
            request.rights, form.cleaned_data["term"], _FOUND_COLLEAGUES + 1
        )
        found = found.exclude(id=form.cleaned_data["but"])
        choices = picker_choices(request.rights, found[:_FOUND_COLLEAGUES])
        return JsonResponse({"results": [{"id": id_, "text": text} for id_, text in choices]})
