"""Time zones, and their names as people know them."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

RUSSIAN = {
    "Europe/Kaliningrad": _("Kaliningrad"),
    "Europe/Moscow": _("Moscow"),
    "Europe/Kirov": _("Kirov"),
    "Europe/Volgograd": _("Volgograd"),
    "Europe/Astrakhan": _("Astrakhan"),
    "Europe/Samara": _("Samara"),
    "Europe/Saratov": _("Saratov"),
    "Europe/Ulyanovsk": _("Ulyanovsk"),
    "Asia/Yekaterinburg": _("Yekaterinburg"),
    "Asia/Omsk": _("Omsk"),
    "Asia/Barnaul": _("Barnaul"),
    "Asia/Krasnoyarsk": _("Krasnoyarsk"),
    "Asia/Novokuznetsk": _("Novokuznetsk"),
    "Asia/Novosibirsk": _("Novosibirsk"),
    "Asia/Tomsk": _("Tomsk"),
    "Asia/Irkutsk": _("Irkutsk"),
    "Asia/Chita": _("Chita"),
    "Asia/Khandyga": _("Khandyga"),
    "Asia/Yakutsk": _("Yakutsk"),
    "Asia/Ust-Nera": _("Ust-Nera"),
    "Asia/Vladivostok": _("Vladivostok"),
    "Asia/Magadan": _("Magadan"),
    "Asia/Sakhalin": _("Sakhalin"),
    "Asia/Srednekolymsk": _("Srednekolymsk"),
    "Asia/Anadyr": _("Anadyr"),
    "Asia/Kamchatka": _("Kamchatka"),
}


@cache
def known() -> frozenset[str]:
    """Return the names of the time zones, without the system's entries that are not real zones."""
    return frozenset(available_timezones() - {"localtime", "Factory", "posixrules"})


def city(zone: str) -> str:
    return str(RUSSIAN.get(zone, zone))


def label(zone: str) -> str:
    """Return a label such as "Moscow, UTC+3", with the zone's present offset."""
    offset = f"{timezone.localtime(timezone=ZoneInfo(zone)):%z}"
    minutes = "" if offset[3:] == "00" else f":{offset[3:]}"
    return "UTC" if zone == "UTC" else f"{city(zone)}, UTC{offset[0]}{int(offset[1:3])}{minutes}"


def current() -> str:
    return label(str(timezone.get_current_timezone()))
