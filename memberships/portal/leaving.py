"""Leaving one agency, now or with notice, or all of them."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, time
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import access, ports, queries
from memberships.errors import HasActiveProcesses, Refusal
from memberships.lib.formats import zoned_moment
from memberships.models import Company, Membership
from memberships.operations import items, leave
from memberships.operations.handover import NO_HANDOVER, Handover, obstacle_while_paused
from memberships.operations.shared import successors
from memberships.operations.shared.schedules import CLOCK_TOLERANCE
from memberships.pages.exit_page import ExitPage, Leaver
from memberships.pages.fields import add_reason
from memberships.portal.pages import ActionPage
from memberships.portal.successors import SuccessorsForm
from memberships.vocabulary import MANAGER_ROLES, UserType
from outbox import db

_END_OF_DAY = time(23, 59)
_LAST_HEAD = _(
    "You are the only head of %s who can work, and it cannot be left without one. Appoint another "
    "head in the back-office, under “Managers”, and then come back."
)


class LastDayField(forms.DateField):
    """A date field for the last working day, whose cleaned value is 23:59 on that day."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            label=_("Your last working day"),
            input_formats=["%Y-%m-%d", "%d.%m.%Y"],
            widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"),
            help_text=_(
                "You work until the end of that day, and can withdraw your notice until then."
            ),
            **options,
        )

    def clean(self, value: Any) -> datetime | None:
        if (day := super().clean(value)) is None:
            return None
        if not 0 <= (day - timezone.localdate()).days < leave.LONGEST_NOTICE.days:
            raise ValidationError(_("Choose a day from today to a year ahead."))
        ends = datetime.combine(day, _END_OF_DAY, timezone.get_current_timezone())
        if ends - CLOCK_TOLERANCE <= timezone.now():
            raise ValidationError(
                _("That day is all but over, so it would be no notice. Choose a later one.")
            )
        return ends


class LeaveForm(SuccessorsForm):
    """The form for leaving now or giving notice.

    The button that is pressed decides which, so a half-typed date can never mean now.
    """

    last_day = LastDayField(required=False)

    def clean(self) -> dict[str, Any]:
        ends, gives_notice = self.cleaned_data.get("last_day"), "notice" in self.data
        if "last_day" not in self.errors and gives_notice != bool(ends):
            wrong_button = _("You chose a day. Press “Give notice”, or clear it to leave now.")
            self.add_error("last_day", wrong_button if ends else _("Choose your last working day."))
        why = self.cleaned_data.get("left_because", "")
        return {**super().clean(), "effective_at": ends, "left_because": why}


class _AgencyPage(ActionPage):
    """A page about the person's latest membership of the agency in the URL."""

    def load(self, company_id: UUID) -> None:
        own = queries.memberships().filter(agent_user=self.request.person, company=company_id)
        self.membership: Any = queries.one(own.order_by("-joined_at"))
        timezone.activate(self.membership.company.zone)

    def obstacle(self) -> Any:
        ends = self.membership.left_at or self.membership.leaves_at
        is_over = self.membership.company.closed_at or (ends and ends <= db.now())
        is_over = is_over or self.membership.left_at
        return _("You no longer work in this agency.") if is_over else None

    def revision(self) -> object:
        return self.membership.etag


class Leave(ExitPage, _AgencyPage):
    submit, is_dangerous = _("Leave the agency now"), True
    template_name = "portal/leave.html"
    form_class = LeaveForm

    def leaver(self, company_id: UUID) -> Leaver:
        person = self.request.person
        active = list(person.memberships.filter(company=company_id, left_at=None))
        return Leaver(person, person.id, [m.company_id for m in active], _not_named(active))

    def load(self, company_id: UUID) -> None:
        super().load(company_id)
        self.agency = self.membership.company
        self.title = _("Leaving %s") % self.agency

    @cached_property
    def managers_choose(self) -> bool:
        is_scheduled = bool(self.membership.leaves_at)
        return bool(successors.chosen_by_managers(self.membership, is_scheduled=is_scheduled))

    @cached_property
    def processes(self) -> list[ports.Process]:
        """The live work for which the agent may name successors. Empty if managers choose them."""
        return (
            [] if self.managers_choose else self.live_work(self.request.person.id, self.agency.id)
        )

    @property
    def why_not_now(self) -> str:
        return obstacle_while_paused(self.processes or []) if self.membership.paused_since else ""

    def obstacle(self) -> Any:
        if reason := super().obstacle():
            return reason
        if queries.is_last_head(self.agency.id, self.request.person.id):
            return _LAST_HEAD % self.agency
        return self.why_not_now if self.membership.resigns_at else None

    def intro(self) -> list[Any]:
        found: list[Any] = (
            [self.why_not_now, _("You can still give notice.")] if self.why_not_now else []
        )
        if self.membership.resigns_at:
            found.append(notice_given(self.membership.resigns_at))
            found.append(
                _(
                    "You can change its day, or withdraw it, on Home. "
                    "This page is only for leaving now."
                )
            )
        return found

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {
            "rights": access.rights_of(self.request.person, self.agency.id),
            "leaver_id": self.request.person.id,
            "processes": self.processes if not self.why_not_now else [],
        }
        return {**super().get_form_kwargs(), **about}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        add_reason(form, self.agency, label=_("Why you are leaving, if you wish to say"))
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        things = self.membership.card.items.filter(status__in=items.OPEN)
        return super().get_context_data(things=things, **kwargs)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "find" in request.POST:
            form = self.get_form()
            form.errors.pop("last_day", None)
            return self.render_to_response(self.get_context_data(form=form))
        return super().post(request, *args, **kwargs)

    def facts(self) -> dict[Any, object]:
        return {_("Live work"): len(self.processes)} if not self.why_not_now else {}

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        roles = self.request.person.roles.filter(company=self.agency)
        for held in roles.filter(role__in=MANAGER_ROLES):
            yield _("You also lose the role “%s”.") % held.get_role_display()
        if self.membership.paused_since:
            yield _("After a pause, only a new invitation lets you join again.")

    def explain(self, refusal: Refusal) -> str:
        if isinstance(refusal, HasActiveProcesses) and not self.why_not_now:
            return str(_("Choose who takes over your live work."))
        return str(refusal)

    def act(self, handover: Handover, effective_at: datetime | None, left_because: str) -> Any:
        membership = leave.leave_agency(
            actor=self.request.person,
            company_id=self.agency.id,
            effective_at=effective_at,
            handover=handover if effective_at else self.as_asked(handover),
            left_because=left_because,
            etags=[self.membership.etag],
        )
        if not membership.left_at:
            return _("The agency's managers have been told of your notice.")
        return _("You have left %(agency)s. Your own statistics stay with you.") % {
            "agency": self.agency
        }


class _NoticePage(_AgencyPage):
    def obstacle(self) -> Any:
        none = (
            None if self.membership.resigns_at else _("You have not given notice to this agency.")
        )
        return super().obstacle() or none

    def facts(self) -> dict[Any, object]:
        return {_("Leaves"): zoned_moment(self.membership.resigns_at)}

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if at := self.membership.terminates_at:
            yield _("The exit that the agency has set for %s stays.") % zoned_moment(at)


class MoveNoticeForm(forms.Form):
    last_day = LastDayField()


class MoveNotice(_NoticePage):
    title = submit = _("Change the day")
    form_class = MoveNoticeForm

    def get_initial(self) -> dict[str, Any]:
        return {"last_day": timezone.localdate(self.membership.resigns_at)}

    def intro(self) -> list[Any]:
        told = _("The managers are told of the new day. Those who take your work stay the same.")
        return [notice_given(self.membership.resigns_at), told]

    def act(self, last_day: datetime) -> Any:
        leave.move_notice(
            actor=self.request.person,
            company_id=self.membership.company_id,
            effective_at=last_day,
            etags=[self.membership.etag],
        )
        return notice_given(last_day)


class WithdrawNotice(_NoticePage):
    title = submit = _("Withdraw the notice")

    def intro(self) -> list[Any]:
        return [
            notice_given(self.membership.resigns_at),
            _("If you withdraw it, the managers of %s are told.") % self.membership.company,
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield from super().warnings(chosen)
        notice = queries.pending_resignation(self.membership)
        if notice and Handover.from_stored(notice.handover).user_ids:
            yield _(
                "The choice of who takes your work goes with it. If you only want another day, "
                "go back and press “Change the day”."
            )

    def act(self) -> Any:
        leave.withdraw_notice(
            actor=self.request.person,
            company_id=self.membership.company_id,
            etags=[self.membership.etag],
        )
        return _("Your notice is withdrawn.")


def notice_given(at: datetime) -> str:
    return _("You have given notice, and leave on %s.") % zoned_moment(at)


def _not_named(active: Iterable[Membership]) -> set[UUID]:
    """Return the ids of the successors whom managers choose, since the exit locks them too."""
    chosen = (successors.for_own_exit(each, NO_HANDOVER) for each in active)
    return {user_id for handover in chosen for user_id in handover.user_ids}


class BecomeInvestor(ExitPage, ActionPage):
    title = submit = _("Become an investor")
    is_dangerous = True

    def leaver(self) -> Leaver:
        person = self.request.person
        held = person.roles.exclude(company=None).values_list("company", flat=True)
        others = _not_named(person.memberships.filter(left_at=None))
        return Leaver(person, person.id, set(held), others)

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
            working = person.memberships.filter(company=agency, left_at=None).first()
            is_theirs_to_give = not (working and successors.chosen_by_managers(working))
            if is_theirs_to_give and self.live_work(person.id, agency.id):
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
        leave.become_investor(actor=self.request.person, handover=self.as_asked())
        return _("You are an investor now.")
