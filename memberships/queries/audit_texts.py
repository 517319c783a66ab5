"""Renders audit entries as sentences, in the current language and time zone."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext, gettext_lazy
from django_stubs_ext import StrOrPromise

from memberships.audit import CARD_KEYS, Action
from memberships.lib import phones, reasons, zones
from memberships.lib.formats import NOTHING, day, moment, money
from memberships.models import Card
from memberships.queries.naming import known_as
from memberships.queries.shut_out import card_names
from memberships.vocabulary import ExitGround, ItemStatus, Role, UserType
from outbox import db


def _moment(value: str) -> str:
    return moment(datetime.fromisoformat(value))


def _day(value: str) -> str:
    return day(date.fromisoformat(value))


def _listed(names: list[str]) -> str:
    return ", ".join(names) or NOTHING


def _switch(is_on: bool) -> str:
    return gettext("on") if is_on else gettext("off")


_ACTIONS = frozenset(Action.values)
_SETTINGS: dict[str, tuple[StrOrPromise, Callable[[Any], str]]] = {
    "time_zone": (gettext_lazy("Time zone"), zones.label),
    "open_enrollment": (gettext_lazy("Open enrolment"), _switch),
    "requires_second_factor": (gettext_lazy("Managers need a second factor"), _switch),
    "managers_choose_successors": (gettext_lazy("Managers choose successors"), _switch),
    "hides_work": (gettext_lazy("Hide “Work and money”"), _switch),
    "usual_items": (gettext_lazy("Things that every agent gets"), _listed),
    "agent_positions": (gettext_lazy("Positions that are agents"), _listed),
    "exit_reasons": (gettext_lazy("Reasons for leaving"), _listed),
}
_SHOWN: dict[str, Callable[[Any], object]] = {
    "phone": phones.display,
    "oldPhone": phones.display,
    "role": lambda value: Role(value).label,
    "type": lambda value: UserType(value).label,
    "effectiveAt": _moment,
    "until": _moment,
    "moment": _moment,
    "startedOn": _day,
    "endedOn": _day,
    "endReason": lambda value: ExitGround(value).label,
    "itemStatus": lambda value: ItemStatus(value).label,
    "amount": lambda value: money(Decimal(value)),
    "isMistake": lambda value: gettext("Yes"),
    "doNotRehire": lambda value: gettext("Yes"),
    "leftBecause": reasons.shown,
    "metadata": lambda value: Truncator(db.as_json(value)).chars(100),
}


def add_audit_texts(rows: Iterable[Any]) -> None:
    """Set `text`, `known_actor`, `known_subject` and `card_name` on each audit entry.

    People are named as the entry's agency knows them.
    """
    rows = list(rows)
    known = known_as(
        (row.company_id, user_id) for row in rows for user_id in (row.actor_id, row.subject_id)
    )
    unowned = {row.data.get("cardId") for row in rows if row.subject_id is None} - {None}
    names = {str(id_): name for id_, name in card_names(unowned).items()}
    for row in rows:
        row.card_name = names.get(row.data.get("cardId"))
        row.known_actor = known.get((row.company_id, row.actor_id))
        if row.known_actor and getattr(row, "is_by_name_only", False):
            row.known_actor = row.known_actor.by_name_only()
        row.known_subject = known.get((row.company_id, row.subject_id))
        row.text = " ".join(_sentences(row))


def _sentences(row: Any) -> Iterator[str]:
    if row.action not in _ACTIONS:  # The next release wrote it, during an upgrade.
        yield row.action
        return
    values = {name: _shown(name, value) for name, value in row.data.items()}
    values |= {
        "actor": row.known_actor or gettext("The platform"),
        "subject": row.known_subject or row.card_name or NOTHING,
    }
    yield Action(row.action).label % values
    if row.action.startswith("card.") and row.action != Action.CARD_ENDED:
        for field, (new, old) in CARD_KEYS.items():
            if old in row.data:
                label = capfirst(str(Card.field(field).verbose_name))
                yield f"{label}: {_shown(new, row.data[old])} → {values[new]}."
    elif row.action == Action.COMPANY_CHANGED:
        before = row.data.get("before", {})  # The first releases kept only the new value.
        for name, value in row.data["changes"].items():
            setting, shown = _SETTINGS.get(name, (name, str))
            was = f"{shown(before[name])} → " if name in before else ""
            yield f"{setting}: {was}{shown(value)}."
    elif row.action.startswith("account.") and row.card_name:
        yield gettext("Whose: %s.") % row.card_name
    elif offices := row.data.get("offices"):
        yield gettext("Offices: %s.") % ", ".join(offices)
    elif note := row.data.get("note"):
        yield gettext("Note: %(note)s") % {"note": note}
    if row.data.get("leftBecause") and "oldLeftBecause" not in row.data:
        yield gettext("Why they left: %s.") % values["leftBecause"]


def _shown(name: str, value: Any) -> object:
    return _SHOWN.get(name, str)(value) if value else NOTHING
