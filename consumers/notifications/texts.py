"""Each notice's kind and wording. It is worded when it is read, in the reader's language."""

from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Text:
    kind: str
    wording: StrOrPromise
    by_sms: bool = False
    """Whether to send an SMS too, as for news that the reader did not cause and must not miss."""
    counted: StrOrPromise = ""
    """A sentence that is appended if the notice has a count."""
    several: StrOrPromise = ""
    """For routine news, the wording that a list shows once in place of a day's similar notices."""


_WORK = _("Leads, deals and fixations: %d.")
_FELL_TO_YOU = Text(
    "reassignment_needed",
    _("%(agent)s has left %(agency)s, and their live work has passed to you. Reassign it."),
    True,
    _WORK,
)

TEXTS = {
    "agent.joined": Text("joined", _("You have joined %(agency)s.")),
    "agent.left": Text("left", _("You have left %(agency)s. Your own statistics stay with you.")),
    "agent.excluded": Text("excluded", _("%(agency)s has terminated your membership."), True),
    "agent.ended": Text("left", _("Your membership of %(agency)s has ended.")),
    "agent.scheduled": Text(
        "termination_scheduled", _("%(agency)s will terminate your membership on %(when)s."), True
    ),
    "agent.cancelled": Text(
        "termination_cancelled", _("%(agency)s has cancelled your termination."), True
    ),
    "agent.invited": Text(
        "invitation", _("%(agency)s invites you to be its agent: %(link)s"), True
    ),
    "agent.asked_to_sign_in": Text(
        "invitation", _("%(agency)s has you on its team. Sign in with your number: %(link)s"), True
    ),
    "agent.reinstated": Text(
        "invitation",
        _("%(agency)s has withdrawn your termination. Accept to come back: %(link)s"),
        True,
    ),
    "agent.paused": Text("paused", _("%(agency)s has paused your access."), True),
    "agent.paused_until": Text(
        "paused", _("%(agency)s has paused your access until %(when)s."), True
    ),
    "agent.resumed": Text("resumed", _("Your access to %(agency)s is back."), True),
    "agent.transferred": Text(
        "transferred", _("%(agency)s has transferred you to the office “%(office)s”.")
    ),
    "agent.unposted": Text(
        "transferred", _("You are no longer in the office “%(office)s” of %(agency)s.")
    ),
    "manager.transferred_in": Text(
        "transferred",
        _("%(agent)s has been transferred to the office “%(office)s”."),
        several=_("People transferred to the office “%(office)s”: %(count)d."),
    ),
    "manager.transferred_out": Text(
        "transferred",
        _("%(agent)s has been transferred out of the office “%(office)s”."),
        several=_("People transferred out of the office “%(office)s”: %(count)d."),
    ),
    "manager.paused": Text("paused", _("The access of %(agent)s to %(agency)s is paused.")),
    "manager.paused_until": Text(
        "paused", _("The access of %(agent)s to %(agency)s is paused until %(when)s.")
    ),
    "manager.resumed": Text("resumed", _("%(agent)s has access to %(agency)s again.")),
    "manager.joined": Text(
        "joined",
        _("%(agent)s has joined %(agency)s."),
        several=_("People who have joined %(agency)s: %(count)d."),
    ),
    "manager.left": Text("left", _("%(agent)s has left %(agency)s by choice.")),
    "manager.quit": Text(
        "left", _("%(agent)s has left %(agency)s by choice, with no notice."), True
    ),
    "manager.excluded": Text("excluded", _("%(agent)s has been terminated from %(agency)s.")),
    "manager.ended": Text("left", _("%(agent)s is no longer with %(agency)s.")),
    "manager.scheduled": Text(
        "termination_scheduled", _("%(agent)s will be terminated from %(agency)s on %(when)s.")
    ),
    "manager.cancelled": Text(
        "termination_cancelled", _("The termination of %(agent)s from %(agency)s is cancelled.")
    ),
    "manager.blocked": Text(
        "termination_blocked",
        _(
            "The termination of %(agent)s from %(agency)s is held up: their live work has no "
            "successor. Open the agent's page and name one."
        ),
        True,
    ),
    "manager.declined": Text(
        "invitation_declined",
        _("%(invitee)s has declined the invitation to %(agency)s."),
        several=_("Invitations to %(agency)s that were declined: %(count)d."),
    ),
    "manager.reassign": _FELL_TO_YOU,
    "notice.WorkFellToYou": _FELL_TO_YOU,
    "notice.WorkHandedOver": Text(
        "work_handed_over",
        _("%(agent)s has left %(agency)s, and you have taken over work of theirs."),
        counted=_WORK,
    ),
    "notice.ItemsOverdue": Text(
        "items_overdue",
        _("%(agent)s has had things to hand back to %(agency)s for three days."),
        counted=_("Things not yet returned: %d."),
    ),
    "notice.StaffItemsOverdue": Text(
        "items_overdue",
        _("A former employee has had things to hand back to %(agency)s for three days."),
        counted=_("Things not yet returned: %d."),
    ),
    "notice.AccountsToClose": Text(
        "accounts_to_close", _("%(agency)s: close the accounts of %(agent)s. %(logins)s"), True
    ),
    "notice.ManyAccountsToClose": Text(
        "accounts_to_close",
        _("%(agency)s: several people must lose their accounts. See Access in the back-office."),
        True,
        _("Accounts: %d."),
    ),
    "notice.AccountsOverdue": Text(
        "accounts_overdue",
        _("%(agency)s: former staff's accounts are still open, a day after they were due."),
        True,
        _("Accounts: %d."),
    ),
    "notice.AccountsToKeep": Text(
        "accounts_to_keep",
        _("%(agency)s: someone is back. Keep the accounts that you were to close, or reopen them."),
        True,
        _("Accounts: %d."),
    ),
    "notice.SystemRejected": Text(
        "accounts_connection",
        _("%(agency)s: a connected system no longer lets PIN in. Connect it again, under Access."),
        True,
    ),
    "notice.SystemDoubted": Text(
        "accounts_connection",
        _("%(agency)s: a connected system seems to have lost most of its accounts. Look at it."),
    ),
    "notice.ClosingsHeld": Text(
        "accounts_held",
        _("%(agency)s: PIN has closed ten accounts in an hour. More wait for a head to agree."),
        True,
    ),
    "notice.ClientsWaiting": Text(
        "clients_waiting",
        _("%(agency)s: choose within a day who takes the clients of %(agent)s."),
        True,
    ),
    "notice.ClientsStuck": Text(
        "clients_waiting",
        _("%(agency)s: some clients of %(agent)s could not be handed over. See why."),
        True,
    ),
    "notice.ClientsHandedOver": Text(
        "clients_handed_over",
        _("%(agency)s: clients of %(agent)s have passed to you in the agency's CRM."),
        True,
        _("Records: %d."),
    ),
    "notice.AccountsToMake": Text(
        "accounts_to_make",
        _("%(agency)s: people are waiting for you to make or reopen their accounts."),
        counted=_("Accounts: %d."),
    ),
    "notice.AgentBlocked": Text(
        "agent_blocked",
        _(
            "The platform has blocked the account of %(agent)s. Reassign any live work of theirs "
            "in %(agency)s."
        ),
        True,
    ),
    "notice.AgencyClosed": Text(
        "agency_closed", _("%(agency)s is closed, and your role there has ended."), True
    ),
    "notice.JoinRequested": Text("join_requested", _("There are new requests to join %(agency)s.")),
    "notice.RequestApproved": Text(
        "request_approved", _("%(agency)s has approved your request. You are on its team."), True
    ),
    "notice.RequestDeclined": Text(
        "request_declined", _("%(agency)s has declined your request to join."), True
    ),
    "agent.resigning": Text(
        "resignation_given", _("You have given notice, and leave %(agency)s on %(when)s.")
    ),
    "agent.staying": Text(
        "resignation_withdrawn", _("You have withdrawn your notice to %(agency)s.")
    ),
    "manager.resigning": Text(
        "resignation_given",
        _(
            "%(agent)s has given notice, and leaves %(agency)s on %(when)s. "
            "See who takes their work."
        ),
        True,
    ),
    "manager.resigning_anew": Text(
        "resignation_given",
        _("%(agent)s has changed the day of their notice, and leaves %(agency)s on %(when)s."),
        True,
    ),
    "agent.still_resigning": Text(
        "termination_cancelled",
        _("%(agency)s has cancelled the exit that it set. Your own notice, for %(when)s, stands."),
        True,
    ),
    "manager.still_resigning": Text(
        "termination_cancelled",
        _(
            "The exit that %(agency)s set for %(agent)s is cancelled. "
            "Their own notice, for %(when)s, stands."
        ),
    ),
    "manager.staying": Text(
        "resignation_withdrawn", _("%(agent)s has withdrawn their notice to %(agency)s.")
    ),
    "agent.paid": Text(
        "paid", _("%(agency)s has marked a commission of %(amount)s as paid to you.")
    ),
    "agent.not_paid": Text(
        "payment_cancelled",
        _("%(agency)s has cancelled its record of a payment of %(amount)s to you."),
    ),
    "agent.parted": Text(
        "left", _("Your work with %(agency)s has ended. Your own statistics stay with you."), True
    ),
    "agent.parting": Text(
        "termination_scheduled", _("As agreed, your work with %(agency)s ends on %(when)s."), True
    ),
    "agent.not_parting": Text(
        "termination_cancelled",
        _("Your agreed exit from %(agency)s is cancelled."),
        True,
    ),
    "manager.parted": Text("left", _("%(agent)s has left %(agency)s by agreement.")),
    "manager.parting": Text(
        "termination_scheduled", _("%(agent)s will leave %(agency)s by agreement on %(when)s.")
    ),
    "manager.not_parting": Text(
        "termination_cancelled", _("The agreed exit of %(agent)s from %(agency)s is cancelled.")
    ),
    "notice.FactorReset": Text(
        "second_factor_reset",
        _("Your second factor was reset. If you did not ask for that, contact support at once."),
        True,
    ),
    "notice.KeysStopped": Text(
        "keys_stopped",
        _("A key of %(agency)s has stopped, since its maker is no longer a working head."),
        True,
    ),
    "notice.WebhooksStopped": Text(
        "webhooks_stopped",
        _("A webhook of %(agency)s has stopped, since its maker is no longer a working head."),
        True,
    ),
    "notice.WebhookKeyRevoked": Text(
        "webhooks_stopped", _("A webhook has stopped, since the key that made it was revoked.")
    ),
    "notice.WebhookOff": Text(
        "webhook_off", _("A webhook has failed for three days, and is switched off."), True
    ),
    "notice.WebhookGone": Text(
        "webhook_off", _("A webhook has answered that it is gone, and is switched off."), True
    ),
    "notice.WebhookEventRefused": Text(
        "webhook_event_refused",
        _("A webhook has refused an event for three days, so it is no longer sent. See its page."),
        True,
    ),
    "notice.WebhookSecretLost": Text(
        "webhook_off",
        _("A webhook has lost its secret, and is switched off. Make a new one."),
        True,
    ),
    "notice.Restored": Text(
        "restored",
        _(
            "The data of %(agency)s was restored to how it stood on %(when)s. Check and confirm "
            "it in the back-office. Until then its keys, webhooks and payments are stopped."
        ),
        True,
    ),
    "manager.invited": Text(
        "invitation", _("%(agency)s invites you to be its manager: %(link)s"), True
    ),
}

UNKNOWN = Text("", _("There is news from %(agency)s."))
"""The text for an unknown template, which a newer release may have stored during an upgrade."""

INVITATION = "invitation"
"""The kind of notice that is sent to an invitation's number, whether or not it has an account."""
KINDS = sorted({text.kind for text in TEXTS.values()})
ROUTINE = [template for template, text in TEXTS.items() if text.several]
