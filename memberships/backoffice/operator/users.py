from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.auth import second_factor
from memberships.backoffice.base import components, targets
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, SearchForm
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.site import OPERATOR, AdminRequest
from memberships.backoffice.base.statuses import status_of
from memberships.lib import phones
from memberships.lib.formats import NOTHING, moment
from memberships.models import AuditEntry, User
from memberships.operations import accounts, erase
from memberships.operations.take_number import take_number
from memberships.pages import oidc_session
from memberships.pages.fields import PhoneField
from memberships.vocabulary import MANAGER_ROLES, Role

_SHOWN_ENTRIES = 50


def _status_of(user: User) -> str:
    if user.erased_at:
        return badge(_("Erased account"))
    return badge(user.get_status_display(), "good" if user.is_active else "bad")


class Users(ListAdmin):
    model = User
    needs = OPERATOR
    title = _("Users")
    empty_text = _("There are no users yet.")
    filter_form = SearchForm
    ordering = ("phone",)
    list_display = ("name", "number", "kind", "state")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return User.objects.filter(queries.matching(filters["q"] or ""), is_key=False)

    @admin.display(description=_("Name"))
    def name(self, row: User) -> Link:
        return Link(str(row), url("user", row.id))

    @admin.display(description=_("Phone"))
    def number(self, row: User) -> str:
        return components.phone(row.phone)

    @admin.display(description=_("Type"))
    def kind(self, row: User) -> Any:
        return _("Platform operator") if row.is_superuser else row.get_type_display()

    @admin.display(description=_("Status"))
    def state(self, row: User) -> str:
        return _status_of(row)


class UserPage(Page):
    needs = OPERATOR

    def load(self, user_id: UUID) -> None:
        self.person = queries.user(user_id)
        self.title = str(self.person)

    def intro(self) -> list[Any]:
        person = self.person
        facts = (
            components.phone(person.phone),
            badge(person.get_type_display()),
            _status_of(person),
        )
        return [format_html("{} {} {}", *facts)]

    def buttons(self) -> list[Link]:
        person = self.person
        if person.erased_at:
            return []
        found = [
            Link(_("Change the phone"), url("change_phone", person.id)),
            Link(_("Lift a lock-out"), url("lift_lockout", person.id)),
        ]
        if person.has_second_factor:
            found.append(Link(ResetFactor.submit, url("reset_factor", person.id)))
        if not person.is_active:
            found.append(Link(_("Unblock"), url("unblock", person.id)))
        elif person != self.request.user:
            found.append(Link(_("Block"), url("block", person.id), "danger"))
        if not person.is_superuser:
            found.append(Link(_("Erase"), url("erase", person.id), "danger"))
        return found

    def panels(self) -> list[Panel]:
        periods = queries.memberships().filter(agent_user=self.person).order_by("-joined_at")
        roles = self.person.roles.filter(role__in=MANAGER_ROLES).select_related("company")
        entries = AuditEntry.objects.filter(subject=self.person).order_by("-id")
        recent: list[Any] = list(entries.select_related("company")[:_SHOWN_ENTRIES])
        queries.add_audit_texts(recent)
        return [
            Panel(
                _("Memberships"),
                [_("Agency"), _("Status"), _("Joined"), _("Left")],
                [
                    [
                        Link(str(m.company), url("agent", m.company_id, m.agent_user_id)),
                        status_of(m),
                        moment(m.joined_at),
                        moment(m.left_at),
                    ]
                    for m in periods
                ],
                empty=_("None."),
            ),
            Panel(
                _("Manager's roles"),
                [_("Agency"), _("Role")],
                [[held.company, held.get_role_display()] for held in roles],
                empty=_("None."),
            ),
            Panel(
                _("Audit log"),
                [_("When"), _("Agency"), _("What happened")],
                [[moment(e.at), e.company or NOTHING, e.text] for e in recent],
                empty=_("Nothing has happened yet."),
            ),
        ]


class _Remedy(ActionPage):
    needs, about = OPERATOR, targets.PERSON
    operation: Any
    explanation: Any

    def load(self, user_id: UUID) -> None:
        self.person = queries.user(user_id)
        self.title = f"{self.submit}: {self.person}"

    def obstacle(self) -> Any:
        return _("This person has been erased.") if self.person.erased_at else None

    def facts(self) -> dict[Any, object]:
        return {
            _("Phone"): phones.display(self.person.phone),
            _("Status"): self.person.get_status_display(),
        }

    def intro(self) -> list[Any]:
        return [self.explanation]

    def back_url(self) -> str:
        return url("user", self.person.id)

    def act(self, **values: Any) -> Any:
        type(self).operation(actor=self.request.caller, user_id=self.person.id, **values)
        return _("Done.")


class NewPhoneForm(Form):
    phone = PhoneField(label=_("New phone"))
    takes = forms.BooleanField(
        label=_("Take the number from an account that has no history"),
        required=False,
        help_text=_(
            "For someone who has already signed in with the new number. That account is erased."
        ),
    )


class ChangePhone(_Remedy):
    submit, form_class = _("Change the phone"), NewPhoneForm
    explanation = _("Whoever holds the new number can sign in to this account. Check who asks.")

    def act(self, **values: Any) -> Any:
        step = take_number if values["takes"] else accounts.change_phone
        step(actor=self.request.caller, user_id=self.person.id, phone=values["phone"])
        return _("Done.")


class Block(_Remedy):
    submit, operation, is_dangerous = _("Block"), accounts.block_user, True
    explanation = _("A blocked user can do nothing. Their memberships stay as they are.")

    def obstacle(self) -> Any:
        if not self.person.is_active:
            return _("This account is blocked.")
        if self.person == self.request.user:
            return _("You cannot block your own account.")
        for held in self.person.roles.filter(role=Role.HEAD).select_related("company"):
            if held.company and queries.is_last_head(held.company.id, self.person.id):
                text = _("They are the only head of %s who can work. Appoint another head first.")
                return text % held.company
        return None


class Unblock(_Remedy):
    submit, operation = _("Unblock"), accounts.unblock_user
    explanation = _("The user can then sign in and work again.")

    def intro(self) -> list[Any]:
        return [*super().intro(), *oidc_session.lasting_sessions(self.person)]

    def obstacle(self) -> Any:
        return _("This account is not blocked.") if self.person.is_active else super().obstacle()


class LiftLockout(_Remedy):
    submit, operation = _("Lift a lock-out"), accounts.lift_lockout
    explanation = _(
        "Wrong passwords and wrong codes from the app are forgotten, so the user can try again at "
        "once."
    )


class ErasureForm(Form):
    is_sure = forms.BooleanField(label=_("I understand that this cannot be undone"))


class Erase(_Remedy):
    submit, operation, is_dangerous = _("Erase"), erase.erase_user, True
    form_class = ErasureForm
    explanation = _(
        "Their name, phone, e-mail and the notes about them are removed everywhere, and their "
        "number is freed. Dates and amounts stay, and each former agency's log tells of it."
    )

    def obstacle(self) -> Any:
        return super().obstacle() or erase.obstacle(self.person, must_wait=False)

    def act(self, **values: Any) -> Any:
        return super().act()


class ResetFactor(_Remedy):
    submit, is_dangerous = _("Reset the second factor"), True
    operation = second_factor.reset
    explanation = _(
        "Make sure that it is really they who ask. They are signed out, and told by SMS."
    )

    def intro(self) -> list[Any]:
        return [*super().intro(), *oidc_session.lasting_sessions(self.person)]
