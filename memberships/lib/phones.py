"""The one set of rules for phone numbers, in every form, route and file."""

import re
import unicodedata
from functools import lru_cache

import phonenumbers
from babel import Locale
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from memberships.text import line

_MOBILE = {PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE}
_SCIENTIFIC = re.compile(r"(\d)[.,](\d+)E\+?(\d\d?)", re.IGNORECASE)
_LABEL = re.compile(r"^(?:тел|моб|сот|tel|mob|phone)[^\W\d]*\W*?(?=[+(\d])", re.IGNORECASE)
_MOST_DIGITS = 15


def normalise(text: str) -> str:
    """Return a mobile number in E.164, however it was typed, or raise ValidationError.

    Lost digits are never guessed.
    """
    text = _LABEL.sub("", line(unicodedata.normalize("NFKC", text)).strip("'\"= "))
    if not text:
        raise ValidationError(_("There is no phone number."), code="missing")
    text = _undo_number_format(text)
    digits = re.sub(r"\D", "", text)
    if len(digits) >= 20:
        raise ValidationError(_("There is more than one number here. Keep one."), code="several")
    if digits and len(digits) <= _MOST_DIGITS and not any(char.isalpha() for char in text):
        # A spreadsheet drops the plus of a foreign number, so the digits are also tried with one.
        # A short number, or one that starts with the trunk prefix 8, is more likely a typo.
        candidates = ["+" + digits] if "+" in text else [digits]
        if len(digits) >= 12 and not digits.startswith("8"):
            candidates.append("+" + digits)
        for candidate in candidates:
            if number := _mobile(candidate):
                return number
    raise ValidationError(
        _("This is not a mobile number. Write it like +7 999 123-45-67."), code="invalid"
    )


def normalise_or_none(text: str) -> str | None:
    try:
        return normalise(text)
    except ValidationError:
        return None


@lru_cache(maxsize=10_000)
def display(phone: str) -> str:
    if not phone:
        return ""
    return phonenumbers.format_number(phonenumbers.parse(phone), PhoneNumberFormat.INTERNATIONAL)


def is_local(phone: str) -> bool:
    """Whether it has the country code of `PIN_PHONE_REGION`."""
    return phone.startswith(f"+{phonenumbers.country_code_for_region(settings.PIN_PHONE_REGION)}")


def region_of(phone: str) -> str:
    """Return the code of the phone's country, such as RU."""
    return (phone and phonenumbers.region_code_for_number(phonenumbers.parse(phone))) or ""


def country_name(region: str) -> str:
    return Locale(get_language() or "en").territories.get(region, region)


def check_regions() -> None:
    """Refuse to start if the settings name an unknown phone region.

    With a misspelt region, every sign-in code to that country would be silently withheld.
    """
    named = {settings.PIN_PHONE_REGION, *settings.PIN_SMS_REGIONS}
    if unknown := sorted(named - phonenumbers.SUPPORTED_REGIONS):
        raise ImproperlyConfigured(
            f"PIN_PHONE_REGION and PIN_SMS_REGIONS take codes such as RU or KZ, not {unknown[0]}."
        )


def _undo_number_format(text: str) -> str:
    """Read a phone that a spreadsheet took for a quantity."""
    if scientific := _SCIENTIFIC.fullmatch(text):
        first, rest, exponent = scientific.groups()
        if len(rest) < int(exponent):
            raise ValidationError(
                _(
                    "The spreadsheet rounded this number and its last digits are lost. "
                    "Format the column as text and type the number again."
                ),
                code="rounded",
            )
        text = f"{first}{rest[: int(exponent)]}.{rest[int(exponent) :] or 0}"
    whole = re.fullmatch(r"([\d ,]{10,})[.,]0{1,2}", text)
    return whole[1] if whole else text


def _mobile(candidate: str) -> str | None:
    try:
        number = phonenumbers.parse(candidate, settings.PIN_PHONE_REGION)
    except phonenumbers.NumberParseException:
        return None
    if phonenumbers.number_type(number) not in _MOBILE:
        return None
    if candidate.startswith("+") and len(candidate) <= 11 and candidate[1] in "3489":
        # Ten digits that begin like a Russian number are a typo or a landline, not a foreigner.
        return None
    return phonenumbers.format_number(number, PhoneNumberFormat.E164)
