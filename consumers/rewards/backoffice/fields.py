import re
from decimal import Decimal
from typing import Any

from babel.numbers import get_currency_symbol
from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import formats
from django.utils.translation import gettext_lazy as _

_AMOUNT = re.compile(r"-?\d*([\s,]\d{3})*([.,]\d*)?")
_COMMAS_GROUP = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class AmountField(forms.DecimalField):
    """An amount, typed as a page prints it in either language: `200,000.50` or `200 000,50 ₽`."""

    default_error_messages = {"invalid": _("Write an amount, like 200,000.50.")}

    def __init__(self, label: Any) -> None:
        widget = forms.TextInput({"inputmode": "decimal"})
        super().__init__(label=label, min_value=0, max_digits=14, decimal_places=2, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        is_stored = isinstance(value, Decimal)
        return formats.number_format(value, 2, force_grouping=True) if is_stored else value

    def to_python(self, value: Any) -> Any:
        """Parse an amount that may have a currency sign and thousands separators.

        Where the comma is the decimal mark, `200,000` is read as having three decimal places. It
        then fails validation, and is not guessed to mean thousands.
        """
        typed = str(value or "").strip()
        for sign in (
            *(
                get_currency_symbol(settings.PIN_CURRENCY, code)
                for code, _name in settings.LANGUAGES
            ),
            settings.PIN_CURRENCY,
        ):
            typed = typed.removesuffix(sign).strip()
        if typed and not _AMOUNT.fullmatch(typed):
            raise ValidationError(self.error_messages["invalid"])
        typed = "".join(typed.split())
        is_marked = "." in typed or formats.get_format("DECIMAL_SEPARATOR") == "."
        is_grouped = is_marked and _COMMAS_GROUP.fullmatch(typed)
        return super().to_python(typed.replace(",", "" if is_grouped else "."))
