from django.utils.translation import gettext_lazy as _

from consumers import contracts as crm
from memberships import contracts as identity
from memberships.events import agency_events
from outbox.contract import contracts

TEST = "pin.webhook.test"

_WORDS = {
    identity.MembershipChanged.topic: _("An agent joins or leaves"),
    identity.InvitationChanged.topic: _("An invitation is sent or closed"),
    identity.TerminationChanged.topic: _("A termination is scheduled, cancelled or held up"),
    identity.ResignationChanged.topic: _("An agent gives notice, or withdraws it"),
    identity.PauseChanged.topic: _("Someone's access is paused or resumed"),
    identity.CardExit.topic: _("Someone who was added without an account leaves"),
    identity.PostingChanged.topic: _("An agent comes to an office or leaves it"),
    identity.CompanyChanged.topic: _("An agency's title or status changes"),
    identity.UserChanged.topic: _("An account changes"),
    identity.AccessChanged.topic: _("Someone's roles change"),
    identity.NoticeRaised.topic: _("Someone is sent a warning"),
    identity.DecisionMade.topic: _("Someone loses a place or a role, or is refused one"),
    identity.CredentialChanged.topic: _("A way to sign in changes, or a key is revoked"),
    crm.LedgerEntryMade.topic: _("A commission is paid or corrected"),
    crm.DealMembersChanged.topic: _("The people on a deal change"),
    crm.LeadParticipantsChanged.topic: _("The people on a lead change"),
    crm.FixationParticipantsChanged.topic: _("The people on a fixation change"),
    crm.DealClosed.topic: _("A deal is closed"),
    crm.ReassignmentNeeded.topic: _("Work needs reassigning"),
    TEST: _("A test event"),
}


def in_words(topic: str) -> str:
    """Return a topic's description, or its name if it has none, as with another app's topic."""
    return str(_WORDS.get(topic, topic))


def offered(*, to_agency: bool) -> list[str]:
    return agency_events.topics() if to_agency else list(contracts())
