"""The pages on which a head manages the agency's API keys."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django import forms
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_MANAGERS
from memberships.auth import agency_keys
from memberships.backoffice import hooks
from memberships.backoffice.base import shown_once
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.lib.formats import moment
from memberships.models import AgencyKey, RoleAssignment
from memberships.pages.fields import LineField
from memberships.pages.hooks import collect
from memberships.vocabulary import Role

_WHAT_IT_IS = _("A key lets a program work in this agency.")


def stopping_with(held: RoleAssignment, name: object) -> Iterator[str]:
    """Yield a warning that lists the keys and webhooks that stop if a head loses this role."""
    if held.role != Role.HEAD:
        return
    keys = AgencyKey.objects.filter(
        company=held.company_id, created_by=held.user_id, revoked_at=None
    )
    keys = keys.filter(created_at__gte=held.given_at) if held.given_at else keys
    made = [_("the key “%s”") % key.name for key in keys.order_by("created_at")]
    ids = {"company_id": held.company_id, "user_id": held.user_id}
    made += collect(hooks.made_by_head, **ids, since=held.given_at)
    if made:
        text = _("Once %(name)s is no longer a head, these stop, and do not start again: %(made)s.")
        yield text % {"name": name, "made": ", ".join(made)}


class Integrations(Page):
    needs, title = MANAGE_MANAGERS, _("Integrations")

    def intro(self) -> list[Any]:
        return [_("These connect your own programs to PIN. Your programmer will know what to ask.")]

    def panels(self) -> list[Panel]:
        agency_id, count = self.request.agency.id, agency_keys.listed(self.request.rights).count()
        keys = Link(Keys.title, url("keys", agency_id)), _WHAT_IT_IS, count
        rows = [keys, *collect(hooks.integrations, company_id=agency_id)]
        return [Panel(self.title, [_("Title"), _("What it is for"), _("How many")], rows)]


class Keys(Page):
    needs = MANAGE_MANAGERS
    title = _("API keys")

    def intro(self) -> list[Any]:
        return [_WHAT_IT_IS, _("It stops for good when its maker is no longer a head.")]

    def buttons(self) -> list[Link]:
        return [
            Link(_("Make a key"), url("new_key", self.request.agency.id), "primary", returns=False)
        ]

    def panels(self) -> list[Panel]:
        agency = self.request.agency
        keys: list[Any] = list(agency_keys.listed(self.request.rights).order_by("created_at"))
        makers = queries.known_as((agency.id, key.created_by_id) for key in keys)
        rows = [
            [
                key.name,
                _("Reads and writes") if key.can_write else _("Reads only"),
                makers[agency.id, key.created_by_id],
                badge(_("Working"), "good") if key.works else badge(_("Stopped"), "bad"),
                moment(key.last_used_at),
                Link(_("Revoke"), url("revoke_key", agency.id, key.pk)),
            ]
            for key in keys
        ]
        headings = [
            _("Title"),
            _("Rights"),
            _("Made by"),
            _("Status"),
            _("Last used"),
            _("Actions"),
        ]
        return [Panel(self.title, headings, rows, empty=_("None."))]


class KeyForm(Form):
    name = LineField(label=_("Title"), max_length=100, help_text=_("The audit log shows it."))
    can_write = forms.BooleanField(
        label=_("Let it write"),
        required=False,
        help_text=_("It can then invite, pause and terminate, as an administrator can."),
    )


class NewKey(ActionPage):
    needs = MANAGE_MANAGERS
    title = submit = _("Make a key")
    form_class, returns_to, adds = KeyForm, "keys", True

    def act(self, **values: Any) -> Any:
        key, secret = agency_keys.issue(
            actor=self.request.caller, company_id=self.request.agency.id, **values
        )
        shown_once.keep(
            self.request, self.back_url(), shown_once.Kind.KEY, secret, name=key.name, of=key.pk
        )
        return redirect(self.back_url())


class RevokeKey(ActionPage):
    needs = MANAGE_MANAGERS
    submit, is_dangerous, returns_to = _("Revoke"), True, "keys"

    def load(self, key_id: UUID) -> None:
        self.key = queries.one(agency_keys.listed(self.request.rights).filter(pk=key_id))
        self.title = _("Revoking the key “%s”") % self.key.name

    def intro(self) -> list[Any]:
        return [_("The program that uses it stops working at once.")]

    def act(self) -> Any:
        agency_keys.revoke(
            actor=self.request.caller, company_id=self.key.company_id, key_id=self.key.pk
        )
        shown_once.drop(self.request, shown_once.Kind.KEY, of=self.key.pk)
        return _("The key is revoked.")
