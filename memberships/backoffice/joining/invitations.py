"""Inviting one person, and listing, resending and revoking invitations."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from uuid import UUID

import msgspec
from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import access, queries
from memberships.access import MANAGE_MANAGERS, MANAGE_OFFICE, VIEW_OFFICE
from memberships.backoffice.base import components, office_fields, targets
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage, TickedPage
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.people.cards import rehire_warnings, sharing_number
from memberships.errors import (
    InvitationNotPending,
    PermissionDenied,
)
from memberships.lib import phones
from memberships.lib.formats import NOTHING, day, moment
from memberships.models import Card, CardFields, Invitation
from memberships.operations import invite, staff
from memberships.pages.fields import LineField, PhoneField
from memberships.schema import folded
from memberships.vocabulary import (
    AGENCY_ROLES,
    CompanyStatus,
    DeliveryStatus,
    InvitationStatus,
    Role,
)

LIST = "invitations"


def invite_buttons(request: AdminRequest) -> list[Link]:
    if (agency := request.agency).status != CompanyStatus.ACTIVE:
        return []
    from_list = Link(_("Import a staff list"), url("invite_list", agency.id), returns=False)
    return [
        Link(_("Invite an agent"), url("invite", agency.id), "primary"),
        *[from_list] * (access.MANAGE_USERS in request.rights),
    ]


class InvitationFilter(Form):
    q = SearchField()
    status = forms.ChoiceField(
        label=_("Status"), required=False, choices=[("", _("Any")), *InvitationStatus.choices]
    )


class Invitations(ListAdmin):
    needs = VIEW_OFFICE
    model = Invitation
    title = _("Invitations")
    empty_text = _("Nobody has been invited yet.")
    filter_form = InvitationFilter
    filters_by_office = lists_people = True
    ordering = ("-created_at", "-id")
    list_display = ("name", "phone", "position", "state", "sms", "sent", "until", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.invitations(self.filtered(request), status=filters["status"])
        named = found.alias(search_name=folded("full_name"))
        return named.filter(queries.matching(filters["q"] or ""))

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.add_deliveries(rows)
        names = queries.office_names(
            id_ for row in rows for id_ in [row.office_id, *row.office_ids]
        )
        for row in rows:
            row.office_names = [
                names[id_] for id_ in [row.office_id, *row.office_ids] if id_ in names
            ]
            row.may_manage = request.rights.reach(row.role)
            row.may_send = (
                row.may_manage and row.phone and request.agency.status == CompanyStatus.ACTIVE
            )

    def buttons(self, request: AdminRequest) -> list[Link]:
        return invite_buttons(request)

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        resend = Link(_("Resend the selected"), url("resend_many", request.agency.id))
        return [resend] * bool(invite_buttons(request))

    def tick(self, request: AdminRequest, row: Any) -> UUID | None:
        return row.id if row.may_send and row.current_status == InvitationStatus.PENDING else None

    def label(self, row: Invitation) -> str:
        return row.full_name or phones.display(row.phone)

    @admin.display(description=_("Phone"))
    def phone(self, row: Invitation) -> str:
        return components.phone(row.phone)

    @admin.display(description=_("Name"))
    def name(self, row: Invitation) -> str:
        return row.full_name or NOTHING

    @admin.display(description=_("Role"))
    def position(self, row: Any) -> str:
        return ", ".join([row.get_role_display(), *sorted(row.office_names)])

    @admin.display(description=_("Status"))
    def state(self, row: Invitation) -> str:
        tones = {InvitationStatus.PENDING: "warn", InvitationStatus.ACCEPTED: "good"}
        return badge(row.current_status.label, tones.get(row.current_status, ""))

    @admin.display(description=_("SMS"))
    def sms(self, row: Any) -> Any:
        if row.delivery == DeliveryStatus.FAILED:
            return badge(DeliveryStatus.FAILED.label, "bad")
        return DeliveryStatus(row.delivery).label if row.delivery else NOTHING

    @admin.display(description=_("Invited"), ordering="created_at")
    def sent(self, row: Invitation) -> str:
        return day(row.created_at)

    @admin.display(description=_("Valid until"))
    def until(self, row: Invitation) -> str:
        return day(row.expires_at if row.status == InvitationStatus.PENDING else None)

    @admin.display(description=_("Actions"))
    def choices(self, row: Any) -> list[Link]:
        ids = (row.company_id, row.id)
        if row.current_status == InvitationStatus.PENDING:
            resend = [Link(_("Resend"), url("resend_invitation", *ids))] if row.may_send else []
            return (
                [*resend, Link(_("Revoke"), url("revoke_invitation", *ids))]
                if row.may_manage
                else []
            )
        if row.current_status == InvitationStatus.ACCEPTED or row.reinstates_id or not row.may_send:
            return []
        return [Link(_("Invite again"), url("invite", row.company_id, again=row.id))]


class InviteForm(Form):
    phone = PhoneField()
    full_name = LineField(label=_("Name"), max_length=200, required=False)
    role = forms.ChoiceField(
        label=_("Role"),
        required=False,
        choices=[(str(role), Role(role).label) for role in AGENCY_ROLES],
    )


class _Again(Form):
    agent = forms.UUIDField(required=False)
    again = forms.UUIDField(required=False)


class Invite(ActionPage):
    needs = MANAGE_OFFICE
    title, submit = _("New invitation"), _("Send the invitation")
    form_class = InviteForm
    returns_to = LIST

    def intro(self) -> list[Any]:
        return [_("The person gets an SMS with a link, proves the number and accepts.")]

    def get_initial(self) -> dict[str, Any]:
        """Prefill the form from a former agent's card or an earlier invitation named in the URL."""
        asked = _Again(self.request.GET)
        initial: dict[str, Any] = {"role": self.request.GET.get("role")}
        known: Card | Invitation | None = None
        if asked.is_valid() and (agent_id := asked.cleaned_data["agent"]):
            known = queries.latest_membership(self.request.rights, agent_id).card
        elif self.earlier:
            known = self.earlier
            initial |= {"role": known.role, "office_ids": known.office_ids}
        if known:
            initial |= {"phone": phones.display(known.phone), "full_name": known.full_name}
            initial["office"] = known.office and known.office.name
        return initial

    @cached_property
    def earlier(self) -> Invitation | None:
        asked = _Again(self.request.GET)
        if not (asked.is_valid() and asked.cleaned_data["again"]):
            return None
        return queries.one(
            queries.invitations(self.request.rights).filter(id=asked.cleaned_data["again"])
        )

    def obstacle(self) -> Any:
        return self.if_suspended()

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        rights = self.request.rights
        office_fields.add_choice(form, rights, office_fields.open_offices(rights))
        form.order_fields(["phone", "full_name", "office"])
        if MANAGE_MANAGERS in rights:
            office_fields.add_headships(form, rights)
        else:
            del form.fields["role"]
        return form

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        """Yield warnings about the cards that have this phone number.

        Someone who rejoins gets their last card's personnel number back, so warn if another person
        has it now.
        """
        if not (phone := phones.normalise_or_none(chosen.get("phone", ""))):
            return
        marked = queries.not_to_rehire(self.request.rights, [phone])
        yield from rehire_warnings(self.request, marked[:1])
        if card := self._card_of(phone, chosen.get("role")):
            yield (
                _(
                    "%s is on the team with this number, and whoever accepts takes that card. "
                    "If this is someone else, correct that card's number first."
                )
                % card
            )
        elif chosen.get("role") in (None, "", Role.AGENT):
            theirs = queries.plain_cards(self.request.rights).filter(
                phone=phone, membership__left_at__isnull=False
            )
            for card in theirs.order_by("-membership__left_at")[:1]:
                yield from sharing_number(self.request.rights, card, card.personnel_number)

    def _card_of(self, phone: str, role: str | None) -> Card | None:
        waiting = queries.unclaimed_cards(self.request.rights).filter(phone=phone)
        return waiting.first() if role in (None, "", Role.AGENT) else None

    def act(self, role: str = "", office: str = "", **person: Any) -> Any:
        ids: Any = {"actor": self.request.caller, "company_id": self.request.agency.id}
        if own := self._card_of(person["phone"], role):
            return self._tell(staff.invite_card(**ids, card_id=own.id), office)
        is_same = self.earlier and self.earlier.phone == person["phone"]
        card: Any = {**(self.earlier.card if self.earlier and is_same else {}), "office": office}
        if role == Role.OFFICE_HEAD and not person.get("office_ids"):
            person["office_ids"] = [
                o.id for o in queries.offices(self.request.rights).filter(name=office)
            ]
        invited = invite.invite(
            **ids,
            role=role or Role.AGENT,
            card=msgspec.convert(card, CardFields) if role in ("", Role.AGENT) else None,
            **person,
        )
        return self._tell(invited, office)

    def _tell(self, invited: invite.Invited, office: str) -> Any:
        number = phones.display(invited.invitation.phone)
        if not invited.is_new:
            messages.info(self.request, _("%s already has an invitation.") % number)
            if office and office != str(invited.invitation.office):
                messages.warning(
                    self.request, _("Its office is unchanged. To change that, revoke it.")
                )
            return redirect(self.get_success_url())
        return _("%s is invited.") % number


class _InvitationPage(ActionPage):
    needs, about, returns_to = MANAGE_OFFICE, targets.INVITATION, LIST
    target: Invitation

    def obstacle(self) -> Any:
        if self.target.current_status != InvitationStatus.PENDING:
            return f"{InvitationNotPending.title} {self.target.current_status.label}."
        return None if self.request.rights.reach(self.target.role) else PermissionDenied.title

    def facts(self) -> dict[Any, object]:
        return {_("Valid until"): moment(self.target.expires_at)}

    def revision(self) -> object:
        return self.target.version


class Resend(_InvitationPage):
    title, submit = _("Invitation"), _("Resend")

    def intro(self) -> list[Any]:
        return [_("The SMS is sent again, and the invitation's time starts anew.")]

    def act(self) -> Any:
        invite.resend_invitation(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            invitation_id=self.target.id,
        )
        return _("The invitation is sent again.")


class ResendMany(TickedPage):
    needs, returns_to = MANAGE_OFFICE, LIST
    title, submit = _("Resending invitations"), _("Resend")

    def find(self, ids: list[UUID]) -> Any:
        return queries.invitations(self.request.rights).filter(id__in=ids).order_by("created_at")

    @property
    def pending(self) -> list[Invitation]:
        return [each for each in self.ticked if each.current_status == InvitationStatus.PENDING]

    def obstacle(self) -> Any:
        return None if self.pending else _("None of these invitations is open any longer.")

    def revision(self) -> object:
        return [each.version for each in self.ticked]

    def intro(self) -> list[Any]:
        return [_("The SMS is sent again, and the invitation's time starts anew.")]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield _("SMS to be sent: %d.") % len(self.pending)

    def panels(self) -> list[Panel]:
        rows = [
            [each.full_name or NOTHING, components.phone(each.phone), each.current_status.label]
            for each in self.ticked
        ]
        return [Panel(_("Invitations"), [_("Name"), _("Phone"), _("Status")], rows)]

    def act(self) -> Any:
        def resend(sent: Invitation) -> None:
            ids: Any = {"company_id": sent.company_id, "invitation_id": sent.id}
            invite.resend_invitation(actor=self.request.caller, **ids)

        if done := self.each(self.pending, resend, lambda sent: phones.display(sent.phone)):
            messages.success(self.request, _("Sent again: %d.") % done)
        return redirect(self.get_success_url())


class Revoke(_InvitationPage):
    title, submit, is_dangerous = _("Invitation"), _("Revoke"), True

    def intro(self) -> list[Any]:
        return [_("It can then no longer be accepted.")]

    def act(self) -> Any:
        invite.revoke_invitation(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            invitation_id=self.target.id,
        )
        return _("The invitation is revoked.")
