from collections.abc import Iterable
from datetime import date, datetime, time
from enum import Flag, auto
from typing import Annotated, Any, TypedDict, cast, get_type_hints
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import models
from django.db.models import Q, Value
from django.db.models.functions import Concat, Now, Upper
from django.utils.timezone import now
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memberships.lib import names, phones
from memberships.models.access_change import noted_as
from memberships.models.office import Office
from memberships.models.user import PhoneField
from memberships.schema import AgencyTrigrams, folded
from memberships.vocabulary import MAX_REASON_LENGTH, ExitGround

SEARCHED_TRIGRAMS = AgencyTrigrams(
    "company", Concat("search_text", "phone", output_field=models.TextField())
)
UNCLAIMED = Q(membership=None, listed_until=None)
"""The condition that a card is open and has no membership."""
COUNTED = Q(is_mistake=False, is_withdrawn=False)
"""The cards that count as periods of work: not entered by mistake, and with no undone exit."""
NO_FIRST_DAY = Q(start_is_unknown=True) | Q(
    membership=None, started_on=None, listed_until__lt=models.F("created_at")
)
"""The condition that a card's first day is unknown.

Either it was missing from the card's import, or it was never entered and the person left before the
card was made.
"""


class Trait(Flag):
    """A flag that says how a field of `CardFields` is treated."""

    KEPT = auto()
    """A rejoin copies the field from the person's last card."""
    DESCRIBES = auto()
    """The field is text about the person, and every API response with the card includes it."""
    PERSONAL = auto()
    """An erasure blanks the field, in the audit log too.

    So does marking a membership as entered by mistake.
    """
    ONCE_ENDED = auto()
    """The field can be set only on a period that has ended."""


class CardFields(TypedDict, total=False):
    """The values that a manager may write on a card. A field that is left out stays as it is.

    The form, the API, the audit log, rejoining, the exports and erasure all take their fields from
    this class.
    """

    full_name: Annotated[str, Trait.DESCRIBES | Trait.PERSONAL]
    phone: Annotated[str, Trait.PERSONAL]
    """The phone number, which can be changed only while the card has no account."""
    email: Annotated[str, Trait.KEPT | Trait.PERSONAL]
    personnel_number: Annotated[str, Trait.DESCRIBES | Trait.KEPT]
    position: Annotated[str, Trait.DESCRIBES | Trait.KEPT]
    office: str
    """The name of the office."""
    note: Annotated[str, Trait.DESCRIBES | Trait.KEPT | Trait.PERSONAL]
    started_on: date | None
    ended_on: Annotated[date | None, Trait.ONCE_ENDED]
    end_reason: Annotated[str, Trait.ONCE_ENDED]
    left_because: Annotated[str, Trait.ONCE_ENDED | Trait.PERSONAL]
    do_not_rehire: Annotated[bool, Trait.ONCE_ENDED]
    is_mistake: Annotated[bool, Trait.ONCE_ENDED]
    metadata: Annotated[dict[str, Any], Trait.KEPT | Trait.PERSONAL]


def card_fields(having: Trait | None = None, *, lacking: Trait | None = None) -> list[str]:
    """Return the names of the `CardFields` that have all of `having` and none of `lacking`.

    The names are in order of declaration. `office` is always left out, since it is stored as a
    posting.
    """
    found = []
    for name, hint in get_type_hints(CardFields, include_extras=True).items():
        [traits] = getattr(hint, "__metadata__", [Trait(0)])
        if name != "office" and (having or traits) in traits and not traits & (lacking or Trait(0)):
            found.append(name)
    return found


def blanks(names: Iterable[str]) -> dict[str, Any]:
    """Return the default value of each of these `Card` fields, by name."""
    return {name: Card.field(name).get_default() for name in names}


def audit_keys(name: str) -> tuple[str, str]:
    """Return the keys under which an audit entry stores a card field's new and old values."""
    first, *others = name.title().split("_")
    return "".join([first.lower(), *others]), "".join(["old", first, *others])


class Card(models.Model):
    """An agency's record of one period of a person's work.

    A card does not need an account, and it affects neither rights nor commissions.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="cards", db_index=False)
    membership = models.OneToOneField("Membership", models.PROTECT, null=True, related_name="card")
    agent_user = models.ForeignKey(
        "User", models.PROTECT, null=True, related_name="cards", db_index=False
    )
    manager = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Its owner, if they manage the agency and have no membership.",
    )
    full_name = models.CharField(_("name"), max_length=200, blank=True)
    other_name = models.CharField(
        max_length=200,
        blank=True,
        db_default="",
        default="",
        help_text="The account's own, while they work here under another. It may be a stranger's.",
    )
    name_is_set = models.BooleanField(default=False, help_text="By a manager, so it stays.")
    seen_name = models.CharField(
        max_length=200,
        blank=True,
        db_default="",
        default="",
        help_text="The last name that the agency has seen for this person. Proofs show only this.",
    )
    phone = PhoneField(_("phone"), max_length=16, blank=True)
    former_holder = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="For a card with no account: whose its number was, once they gave that up.",
    )
    email = models.CharField(_("e-mail"), max_length=254, blank=True, db_default="", default="")
    personnel_number = models.CharField(_("personnel number"), max_length=50, blank=True)
    position = models.CharField(
        _("position"), max_length=100, blank=True, db_default="", default=""
    )
    office = models.ForeignKey(
        "Office",
        models.PROTECT,
        null=True,
        related_name="cards",
        db_index=False,
        help_text="Of its last posting.",
    )
    office_name = models.CharField(_("office"), max_length=100, blank=True, db_column="office")
    latest_office = models.ForeignKey(
        "Office",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="That of its owner's latest card in the agency. Its heads see all their cards.",
    )
    transferred_at = models.DateTimeField(null=True, help_text="When it last changed its office.")
    note = models.TextField(_("note"), blank=True)
    metadata = models.JSONField(_("data for programs"), default=dict, db_default={})
    started_on = models.DateField(_("first day"), null=True, blank=True)
    start_is_corrected = models.BooleanField(
        default=False, db_default=False, help_text="A manager changed a membership's first day."
    )
    start_is_unknown = models.BooleanField(
        default=False, db_default=False, help_text="It was imported with no first day."
    )
    ended_on = models.DateField(_("last day worked"), null=True, blank=True)
    end_reason = models.CharField(_("reason"), max_length=16, choices=ExitGround, blank=True)
    left_because = models.CharField(
        _("why they left"), max_length=MAX_REASON_LENGTH, blank=True, db_default="", default=""
    )
    do_not_rehire = models.BooleanField(_("do not rehire"), default=False, db_default=False)
    is_mistake = models.BooleanField(_("entered by mistake"), default=False)
    is_withdrawn = models.BooleanField(default=False, help_text="Its exit was undone.")
    by_agreement = models.BooleanField(
        default=False, db_default=False, help_text="A manager made the exit, in neutral words."
    )
    taken_at = models.DateTimeField(null=True, help_text="When a membership took it over.")
    is_in_doubt = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Whoever took it left so soon that they may have been the wrong person.",
    )
    ended_at = models.DateTimeField(null=True, help_text="When it was ended with no membership.")
    successor_ids = models.JSONField(
        default=list,
        db_default=[],
        help_text="Whom a manager named at its exit, to share the work.",
    )
    awaits_owner = models.BooleanField(
        default=False,
        db_default=False,
        help_text="No account had its number when it ended. The first to get it is kept out.",
    )
    # `relist` derives these from `started_on` and `ended_on`, or else from the membership's dates.
    listed_from = models.DateTimeField()
    listed_until = models.DateTimeField(null=True, help_text="Null while the period lasts.")
    created_at = models.DateTimeField(db_default=Now())
    listed_reason = models.CharField(max_length=16, choices=ExitGround, blank=True)
    search_name = models.GeneratedField(
        expression=folded("full_name"), output_field=models.TextField(), db_persist=True
    )
    search_text = models.GeneratedField(
        expression=folded(
            Concat(
                "full_name",
                *(Value(" "), "personnel_number"),
                *(Value(" "), "office_name"),
                *(Value(" "), "other_name"),
            )
        ),
        output_field=models.TextField(),
        db_persist=True,
    )

    is_by_name_only = False
    """Whether this is a stripped copy, for a caller who may see only the name and the office."""

    class Meta:
        db_table = "agent_cards"
        verbose_name = _("agent")
        verbose_name_plural = _("team")
        constraints = [
            models.CheckConstraint(
                condition=Q(membership__isnull=False, agent_user__isnull=False, manager=None)
                | Q(membership=None, agent_user=None) & (Q(ended_on=None) ^ ~Q(listed_until=None)),
                name="ck_cards_owner",
            ),
            models.UniqueConstraint(
                fields=["company", "phone"],
                condition=UNCLAIMED & Q(manager=None) & ~Q(phone=""),
                name="ux_cards_unclaimed_phone",
            ),
        ]
        indexes = [
            models.Index(fields=["company", "listed_from", "id"], name="ix_cards_company"),
            models.Index(fields=["company", "listed_until"], name="ix_cards_until"),
            models.Index(fields=["company", "office", "listed_from", "id"], name="ix_cards_office"),
            models.Index(
                fields=["latest_office", "listed_from", "id"], name="ix_cards_latest_office"
            ),
            models.Index(fields=["agent_user", "company"], name="ix_cards_person"),
            models.Index(fields=["phone"], name="ix_cards_phone"),
            models.Index(fields=["manager"], condition=~Q(manager=None), name="ix_cards_manager"),
            models.Index(fields=["company"], condition=Q(is_in_doubt=True), name="ix_cards_doubt"),
            models.Index(
                "company",
                Upper("personnel_number"),
                condition=Q(listed_until=None),
                name="ix_cards_personnel_number",
            ),
            models.Index(
                fields=["company", "search_name"],
                condition=Q(listed_until=None),
                name="ix_cards_names",
            ),
            GinIndex(fields=["search_text"], opclasses=["gin_trgm_ops"], name="ix_cards_text_part"),
            GinIndex(SEARCHED_TRIGRAMS, name="ix_cards_agency_words"),
            GinIndex(
                OpClass(models.F("phone__digits"), "gin_trgm_ops"), name="ix_cards_phone_part"
            ),
        ]
        triggers = noted_as("{row}.agent_user_id")

    def __str__(self) -> str:
        return self.full_name or phones.display(self.phone) or gettext("Erased account")

    @property
    def has_first_day(self) -> bool:
        """Whether `listed_from` may be shown as the first day. Queries use `NO_FIRST_DAY`."""
        is_undated = self.membership_id is None and self.started_on is None
        left_first = is_undated and self.listed_until and self.listed_until < self.created_at
        return not (self.start_is_unknown or left_first)

    @property
    def is_yet_to_start(self) -> bool:
        return self.listed_until is None and bool(self.started_on) and self.listed_from > now()

    @property
    def is_unclaimed(self) -> bool:
        return self.membership_id is None and self.listed_until is None

    @property
    def is_erased(self) -> bool:
        """Whether an erasure has blanked it. Every other card has a name or a phone."""
        return not (self.full_name or self.phone)

    @property
    def is_counted(self) -> bool:
        return not (self.is_mistake or self.is_withdrawn)

    @property
    def set_aside_as(self) -> str:
        """The label that says why the card is not counted, or "" if it is counted."""
        if self.is_withdrawn:
            return gettext("Exit undone") if self.by_agreement else gettext("Termination undone")
        return gettext("Entered by mistake") if self.is_mistake else ""

    @property
    def owner_id(self) -> UUID | None:
        """The id of the agent's or manager's account that the card is bound to, if any."""
        return self.agent_user_id or self.manager_id

    @property
    def awaits_name(self) -> bool:
        """Whether the card has a name from the agent's profile that no manager has confirmed."""
        is_active = self.membership_id is not None and self.listed_until is None
        return is_active and self.full_name not in ("", self.seen_name)

    @property
    def open_office(self) -> Office | None:
        """The card's office, or None if it has none or that office is closed."""
        return None if self.office is None or self.office.is_closed else self.office

    @classmethod
    def field(cls, name: str) -> models.Field:
        return cast(models.Field, cls._meta.get_field(name))

    def put_in(self, office: Office | None) -> None:
        """Set the card's office, without saving it or writing a posting.

        The office's name is copied to the card, so that one index can serve a search by any of the
        card's words.
        """
        self.office = self.latest_office = office
        self.office_name = office.name if office else ""

    def note_other_name(self) -> None:
        """Set `other_name` to the agent's profile name if the card is open and has another name.

        Call this after either name has changed. It does not save the card.
        """
        own = self.agent_user.full_name if self.agent_user and self.listed_until is None else ""
        is_same = own == self.full_name or names.are_same(own, self.full_name)
        self.other_name = "" if is_same else own

    def days(self, zone: ZoneInfo) -> tuple[date, date | None]:
        """Return the card's first and last days in `zone`. The last is None while it is open."""
        last = self.listed_until and self.listed_until.astimezone(zone).date()
        return self.listed_from.astimezone(zone).date(), last

    def relist(self, zone: ZoneInfo) -> None:
        """Recompute `listed_from`, `listed_until` and `listed_reason`, without saving the card.

        Call this after the card's dates, its membership or the agency's time zone have changed.
        """
        if period := self.membership:
            self.listed_from, self.listed_until = period.joined_at, period.left_at
        if self.started_on:
            self.listed_from = datetime.combine(self.started_on, time.min, zone)
        if self.ended_on:
            self.listed_until = datetime.combine(self.ended_on, time.max, zone)
        self.listed_reason = self.end_reason or (period and period.leave_reason) or ""


class FormerManager(models.Model):
    """The name and phone by which an agency last knew a departed manager who had no membership."""

    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    user = models.ForeignKey("User", models.PROTECT, related_name="+")
    full_name = models.CharField(max_length=200, blank=True)
    search_name = models.GeneratedField(
        expression=folded("full_name"), output_field=models.TextField(), db_persist=True
    )
    phone = PhoneField(max_length=16, blank=True)
    left_at = models.DateTimeField()

    class Meta:
        db_table = "former_managers"
        constraints = [
            models.UniqueConstraint(fields=["company", "user"], name="ux_former_managers")
        ]
