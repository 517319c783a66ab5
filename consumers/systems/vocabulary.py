"""The choices, limits and types that the connectors share with the rest of this app."""

from typing import NamedTuple

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

MAX_NAME_LENGTH, MAX_LOGIN_LENGTH, MAX_URL_LENGTH, MAX_SECRET_LENGTH = 100, 254, 500, 4096
MOST_ACCOUNTS = 20_000


class Kind(TextChoices):
    MANUAL = "Manual", "Manual"
    SCIM = "Scim", "SCIM 2.0"
    BITRIX24 = "Bitrix24", _("Bitrix24")
    YANDEX360 = "Yandex360", _("Yandex 360")


class Finding(TextChoices):
    FORMER = "Former", pgettext_lazy("account", "Must be closed")
    UNKNOWN = "Unknown", pgettext_lazy("account", "Nobody's")
    IN_USE = "InUse", pgettext_lazy("account", "In use")
    CLOSED = "Closed", pgettext_lazy("account", "Closed")
    IGNORED = "Ignored", pgettext_lazy("account", "Ignored")


class Fault(TextChoices):
    """Why a call failed. A system's own words are never kept or shown."""

    DOWN = "Down", _("The system does not answer. PIN keeps trying.")
    BUSY = "Busy", _("The system has asked PIN to slow down. PIN keeps trying.")
    PRIVATE = "Private", _("The system's address is not a public one, so PIN does not call it.")
    ODD = "Odd", _("PIN cannot make sense of the system's answer. Check its address.")
    INCOMPLETE = "Incomplete", _("The system's list was incomplete, and was not used.")
    TOO_MANY = "TooMany", _("The system's list is too long for PIN to read.")
    REJECTED = "Rejected", _("The system rejects the secret. Connect it again.")
    FORBIDDEN = "Forbidden", _("The secret has no right to read the list of users.")
    UNPAID = "Unpaid", _("The system's plan or subscription does not let programs in.")
    REFUSED = "Refused", _("The system refused PIN's request, so a person must see to it.")
    NO_EFFECT = "NoEffect", _("The system agreed, and changed nothing. A person must see to it.")
    SESSIONS = "Sessions", _("It is blocked, but a person must sign it out on all its devices.")
    NO_ACCOUNT = "NoAccount", _("A successor has no account there. Make one, or choose others.")


STOPPING = (Fault.REJECTED, Fault.FORBIDDEN, Fault.UNPAID)
"""The faults after which PIN stops calling a system, until a manager asks it to try again."""


class ItemKind(TextChoices):
    """The kinds of CRM record that a person is responsible for, in the order of a handover."""

    DEAL = "deals", _("Deals")
    LEAD = "leads", _("Leads")
    CONTACT = "contacts", _("Contacts")
    COMPANY = "companies", _("Companies")


class User(NamedTuple):
    """An account as its system reports it."""

    login: str
    name: str
    phone: str
    email: str
    personnel_number: str
    is_active: bool
    remote_id: str = ""
    """The account's id in a connected system."""
    is_admin: bool = False
    """Whether the account is an administrator's in that system, or the one that PIN connects as."""
