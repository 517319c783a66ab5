"""Unfold ships no Russian. Naming its strings here puts them in our catalogue."""

from django.utils.translation import gettext_noop

STRINGS = [
    gettext_noop("Light"),
    gettext_noop("Dark"),
    gettext_noop("System"),
    gettext_noop("Select record"),
    gettext_noop("Choose file to upload"),
]
