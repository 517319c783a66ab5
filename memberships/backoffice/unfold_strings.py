"""Deprecated: the templates name their own strings."""

STRINGS: list[str] = []
