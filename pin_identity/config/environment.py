"""Reads environment variables, and refuses a value that django-environ would misread.

By itself the library takes `500ms` for 500, and a misspelt or empty `true` for false.
"""

import re
from collections.abc import Callable
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

_TRUE, _FALSE = environ.Env.BOOLEAN_TRUE_STRINGS, ("false", "off", "n", "no", "0")
_KINDS: dict[type, tuple[str, Callable[[str], Any], str]] = {
    # The pattern that a value must match, how to read it, and what to tell the operator.
    bool: ("|".join([*_TRUE, *_FALSE]), lambda text: text in _TRUE, "true or false"),
    int: (r"\d+", int, "a whole number, 0 or more"),
    float: (
        # `0,5` is a half, but `1,000` is ambiguous. Many more days would reach before the year 1.
        r"([0-6]?\d{1,5})?(\.\d+|,\d\d?)?",
        lambda text: float(text.replace(",", ".")),
        "a number from 0 to 699999 with no unit, such as 2 or 0.5",
    ),
}


class _Values:
    """The environment. A value comes from the file that `NAME_FILE` names, or else `NAME`."""

    def __getitem__(self, name: str) -> str:
        """Return the value with `$` escaped, or django-environ may take it for a variable."""
        try:
            value = environ.FileAwareMapping(environ.Env.ENVIRON)[name]
        except (OSError, UnicodeError) as error:
            raise ImproperlyConfigured(f"{name}_FILE cannot be read: {error}") from None
        is_from_file = environ.Env.ENVIRON.get(f"{name}_FILE")
        return (value.rstrip("\r\n") if is_from_file else value).replace("$", "\\$")


class Env(environ.Env):
    def __init__(self) -> None:
        super().__init__()
        self.ENVIRON, self.escape_proxy = _Values(), True

    def get_value(
        self, var: str, cast: Any = None, default: Any = environ.Env.NOTSET, **options: Any
    ) -> Any:
        """Read a variable, parsing numbers and booleans strictly. An empty one has its default."""
        if cast not in _KINDS:
            return super().get_value(var, cast, default, **options)
        if not (text := super().get_value(var, str, "").strip().lower()):
            return default
        pattern, read, expected = _KINDS[cast]
        if not re.fullmatch(pattern, text):
            raise ImproperlyConfigured(f"{var} must be {expected}.")
        return read(text)
