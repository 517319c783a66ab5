import re
from decimal import Decimal
from typing import Any

from django import forms
from django.conf import settings
from django.utils import formats
from django.utils.translation import gettext_lazy as _

from memberships.formats import currency

_COMMAS_GROUP = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class AmountField(forms.DecimalField):
    """It takes what a page prints in either language: `200,000.50` or `200 000,50 ₽`."""

    default_error_messages = {"invalid": _("Write an amount, like 200,000.50.")}

    def __init__(self, label: Any) -> None:
        widget = forms.TextInput({"inputmode": "decimal"})
        super().__init__(label=label, min_value=0, max_digits=14, decimal_places=2, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        is_stored = isinstance(value, Decimal)
        return formats.number_format(value, 2, force_grouping=True) if is_stored else value

    def to_python(self, value: Any) -> Any:
        """Where the comma is the decimal mark, `200,000` fails as too precise, and is no guess."""
        typed = "".join(str(value or "").split())
        typed = typed.removesuffix(currency()).removesuffix(settings.PIN_CURRENCY)
        is_marked = "." in typed or formats.get_format("DECIMAL_SEPARATOR") == "."
        is_grouped = is_marked and _COMMAS_GROUP.fullmatch(typed)
        return super().to_python(typed.replace(",", "" if is_grouped else "."))
