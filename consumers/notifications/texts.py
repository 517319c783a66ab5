"""Each notice's kind and wording. It is worded when it is read, in the reader's language."""

from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Text:
    kind: str
    wording: StrOrPromise
    by_sms: bool = False
    """For what the reader did not do themselves, and must not miss."""


TEXTS = {
    "agent.joined": Text("joined", _("You have joined %(agency)s.")),
    "agent.left": Text("left", _("You have left %(agency)s. Your own statistics stay with you.")),
    "agent.excluded": Text("excluded", _("%(agency)s has terminated your membership."), True),
    "agent.ended": Text("left", _("Your membership of %(agency)s has ended.")),
    "agent.scheduled": Text(
        "termination_scheduled", _("%(agency)s will terminate your membership on %(when)s."), True
    ),
    "agent.cancelled": Text(
        "termination_cancelled", _("%(agency)s has cancelled your termination. You stay on."), True
    ),
    "agent.invited": Text(
        "invitation", _("%(agency)s invites you to be its agent: %(link)s"), True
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
        "transferred", _("%(agent)s has been transferred to the office “%(office)s”.")
    ),
    "manager.transferred_out": Text(
        "transferred", _("%(agent)s has been transferred out of the office “%(office)s”.")
    ),
    "manager.paused": Text("paused", _("The access of %(agent)s to %(agency)s is paused.")),
    "manager.paused_until": Text(
        "paused", _("The access of %(agent)s to %(agency)s is paused until %(when)s.")
    ),
    "manager.resumed": Text("resumed", _("%(agent)s has access to %(agency)s again.")),
    "manager.joined": Text("joined", _("%(agent)s has joined %(agency)s.")),
    "manager.left": Text("left", _("%(agent)s has left %(agency)s by choice.")),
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
        "invitation_declined", _("%(invitee)s has declined the invitation to %(agency)s.")
    ),
    "manager.reassign": Text(
        "reassignment_needed",
        _("%(agent)s has left %(agency)s, and their live work has passed to you. Reassign it."),
        True,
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

INVITATION = "invitation"
"""The kind that goes to an invitation's number, whether or not that has an account."""
KINDS = sorted({text.kind for text in TEXTS.values()})
