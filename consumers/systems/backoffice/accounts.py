"""The list of all accounts, and the pages on which a manager adds and changes them."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from consumers.systems import queries
from consumers.systems.backoffice import cells
from consumers.systems.backoffice.cells import SYSTEM
from consumers.systems.backoffice.overview import system_filter
from consumers.systems.models import Account
from consumers.systems.operations import accounts
from consumers.systems.vocabulary import MAX_LOGIN_LENGTH, Finding
from memberships import queries as identity
from memberships.access import MANAGE_MANAGERS, MANAGE_OFFICE, MANAGE_USERS, VIEW_OFFICE
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage, TickedPage
from memberships.backoffice.base.person import CardPage
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import link_to
from memberships.backoffice.base.targets import Target
from memberships.lib import phones
from memberships.lib.formats import NOTHING, day
from memberships.pages.fields import LineField

_OFFERED = 10


class AccountFilter(Form):
    q = SearchField(_("Login or name"))
    finding = forms.ChoiceField(
        label=_("Status"), required=False, choices=[("", _("Any")), *Finding.choices]
    )


class Accounts(ListAdmin):
    needs, model = VIEW_OFFICE, Account
    title = _("All accounts")
    empty_text = _("Nothing is listed.")
    filter_form, ordering = AccountFilter, ("login", "id")
    filters_by_office = True
    list_display = ("its_login", "its_system", "whose", "state")

    def get_filter_form(self, request: AdminRequest) -> Any:
        form: Any = super().get_filter_form(request)
        form.fields["system"] = system_filter(SYSTEM, queries.systems(request.rights))
        return form

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found, text = queries.accounts(self.filtered(request)), filters.pop("q")
        filters.pop("office", None)
        if text:
            people = identity.plain_cards(request.rights).filter(
                identity.matching_card(request.agency.id, text)
            )
            found = found.filter(
                Q(login__icontains=text)
                | Q(name__icontains=text)
                | Q(card_id__in=people.values("id"))
            )
        return found.filter(**{name: value for name, value in filters.items() if value})

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.add_cards(request.rights, rows)
        names = identity.known_to(request.rights, {row.closed_by for row in rows})
        for row in rows:
            row.shown_state = cells.state(row, names)

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        pages = {"accounts_closed": Closed, "accounts_asked": Asked, "accounts_reopened": Reopened}
        if MANAGE_USERS in request.rights:
            pages |= {"accounts_linked": Linked, "accounts_ignored": Ignored}
        return [Link(page.submit, url(name, request.agency.id)) for name, page in pages.items()]

    def tick(self, request: AdminRequest, row: Any) -> object:
        return row.id

    @admin.display(description=_("Login"))
    def its_login(self, row: Any) -> Link:
        return Link(str(row), url("outside_account", row.company_id, row.id))

    @admin.display(description=SYSTEM)
    def its_system(self, row: Any) -> str:
        return row.system.name

    @admin.display(description=_("Whose it is"))
    def whose(self, row: Any) -> Any:
        if row.suggested and not row.card:
            return _("Perhaps %s") % row.suggested
        return link_to(row.card) if row.card else row.name or NOTHING

    @admin.display(description=_("Status"))
    def state(self, row: Any) -> str:
        return row.shown_state


class _Ticked(TickedPage):
    """The base of the pages that confirm an action on the ticked accounts.

    A button beside a single account also posts here, and then the action runs with no confirmation.
    """

    needs, returns_to = MANAGE_OFFICE, "access"
    title: Any = _("Accounts")
    step: Callable[..., int]
    done: Any

    def find(self, ids: list[UUID]) -> Iterable[Any]:
        return queries.accounts(self.request.rights).filter(id__in=ids).order_by("login", "id")

    def panels(self) -> list[Panel]:
        queries.add_cards(self.request.rights, self.ticked)
        rows = [
            [cells.login(a), a.system.name, a.card or a.suggested or NOTHING, cells.finding(a)]
            for a in self.ticked
        ]
        return [Panel(self.title, [_("Login"), SYSTEM, _("Whose it is"), _("Status")], rows)]

    def act(self) -> Any:
        ids = {
            "company_id": self.request.agency.id,
            "account_ids": [each.id for each in self.ticked],
        }
        return self.done % type(self).step(actor=self.request.caller, **ids)


class Closed(_Ticked):
    submit, step = _("They are closed"), accounts.close_accounts
    done = _("Marked as closed: %d. PIN will check that against the system's own list.")


class Asked(_Ticked):
    submit, step = _("Ask for them to be closed"), accounts.ask_to_close
    done = _("Accounts whose closing is now asked for: %d.")


class Reopened(_Ticked):
    submit, step = _("They are active"), accounts.reopen_accounts
    done = _("Marked as active: %d.")


class Linked(_Ticked):
    needs = MANAGE_USERS
    submit, step = _("Link as suggested"), accounts.link_as_suggested
    done = _("Linked: %d.")


class Ignored(_Ticked):
    needs = MANAGE_USERS
    submit, step = _("They are no employee's"), accounts.ignore_accounts
    done = _("Ignored: %d.")


class Waived(TickedPage):
    needs, returns_to = MANAGE_OFFICE, "access"
    title, submit = _("An account that is not needed"), _("Not needed")

    def load(self, system_id: UUID) -> None:  # type: ignore[override]
        self.system = identity.one(queries.systems(self.request.rights).filter(id=system_id))
        super().load()

    def find(self, ids: list[UUID]) -> Iterable[Any]:
        return identity.plain_cards(self.request.rights).filter(id__in=ids)

    def intro(self) -> list[Any]:
        names = {"names": ", ".join(map(str, self.ticked)), "system": self.system}
        return [_("%(names)s will no longer be waiting for an account in “%(system)s”.") % names]

    def act(self) -> Any:
        accounts.waive_needs(
            actor=self.request.caller,
            company_id=self.system.company_id,
            system_id=self.system.id,
            card_ids=[card.id for card in self.ticked],
        )
        return _("Done.")


class AddAccount(CardPage):
    title: Any = _("Add an account")
    submit = _("Add")

    @cached_property
    def systems(self) -> list[Any]:
        return list(queries.systems(self.request.rights).values_list("id", "name"))

    def obstacle(self) -> Any:
        return None if self.systems else _("First add a system, under Access.")

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.fields["system_id"] = forms.TypedChoiceField(
            label=SYSTEM, choices=self.systems, coerce=UUID, initial=self.request.GET.get("system")
        )
        form.fields["login"] = LineField(
            label=_("Login"),
            max_length=MAX_LOGIN_LENGTH,
            help_text=_("As the system's list of users has it. Write no password here."),
        )
        return form

    def act(self, **values: Any) -> Any:
        return _("“%s” is added.") % accounts.add_account(**self.ids, **values)


class AccountPage(ActionPage):
    """An account's page, where a manager says whose it is.

    The search above the form finds the people to choose from.
    """

    needs, returns_to = MANAGE_OFFICE, "access"
    about = Target(accounts.lock_account, queries.accounts)
    title: Any = pgettext_lazy("in another system", "Account")
    submit, edits = _("Save"), True

    def load(self, account_id: UUID) -> None:
        super().load(account_id=account_id)
        queries.add_cards(self.request.rights, [self.target])
        self.search = Form(self.request.GET)
        self.search.fields["q"] = SearchField()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(filter_form=self.search, **kwargs)

    def intro(self) -> list[Any]:
        account = self.target
        facts = [account.system, account.name, phones.display(account.phone), account.email]
        names = identity.known_to(self.request.rights, [account.closed_by])
        return [" · ".join(map(str, filter(None, facts))), cells.state(account, names)]

    def buttons(self) -> list[Link]:
        account = self.target
        if account.is_pressed:
            return [
                cells.closing(account),
                cells.button(_("Keep it open"), "accounts_reopened", account),
            ]
        if account.closed_at:
            return [cells.button(_("It is active"), "accounts_reopened", account)] * (
                not account.is_erased
            )
        return [cells.closing(account)]

    def get_initial(self) -> dict[str, Any]:
        account = self.target
        return {
            "login": account.login,
            "kept": account.is_kept,
            "whose": str(account.card_id or ("ignored" if account.is_ignored else "nobody")),
        }

    def get_form(self, form_class: Any = None) -> Any:
        form, rights = super().get_form(), self.request.rights
        others = [("nobody", _("It is not known")), ("ignored", _("It is no employee's"))]
        form.fields["whose"] = forms.ChoiceField(
            label=_("Whose it is"),
            choices=[
                *((str(card.id), _described(card)) for card in self._offered()),
                *others * (MANAGE_USERS in rights),
            ],
            help_text=_("To find someone else, search above."),
            widget=forms.RadioSelect,
        )
        if not self.target.remote_id:
            form.fields["login"] = LineField(
                label=_("Login"), max_length=MAX_LOGIN_LENGTH, required=False
            )
        elif MANAGE_MANAGERS in rights:
            form.fields["kept"] = forms.BooleanField(
                label=_("It is an administrator's there, so only a person may close it"),
                required=False,
            )
        return form

    def _offered(self) -> list[Any]:
        account, rights = self.target, self.request.rights
        typed = self.search.cleaned_data["q"] if self.search.is_valid() else ""
        text = typed or next(iter(account.name.split()), "")
        found = identity.counted_cards(rights).filter(
            identity.matching_card(rights.company_id, text)
        )
        found = found.order_by("-listed_from", "id")[:_OFFERED] if text else found.none()
        return [*dict.fromkeys(filter(None, [account.card, account.suggested, *found]))]

    def act(self, whose: str, login: str = "", **kept: bool) -> Any:
        accounts.change_account(
            actor=self.request.caller,
            company_id=self.target.company_id,
            account_id=self.target.id,
            login=login or self.target.login,
            card_id=None if whose in ("nobody", "ignored") else UUID(whose),
            ignored=whose == "ignored",
            **kept,
        )
        return _("The account is saved.")


def _described(card: Any) -> str:
    left = card.listed_until and _("left on %s") % day(card.listed_until)
    return ", ".join(map(str, filter(None, [card, card.position, card.office_name, left])))
