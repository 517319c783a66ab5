"""Finding English on a Russian page."""

import html
import re


def english_in(page):
    if not page["Content-Type"].startswith("text/html"):
        return set()
    text = re.sub(r"<(script|style|optgroup|small|code)\b.*?</\1>", "", page.text, flags=re.DOTALL)
    labels = re.findall(r'(?:title|aria-label|placeholder|data-label)="([^"]*)"', text)
    shown = re.sub(r"""<(?:"[^"]*"|'[^']*'|[^>])*>""", " ", text)
    return set(re.findall(r"[A-Za-z]{3,}", html.unescape(" ".join([shown, *labels]))))


def numbers(cells):
    """The first three of Home's figures, each of which may be a link."""
    return [int(getattr(cell, "text", cell)) for cell in cells[:3]]


def home_figures(page):
    """Those on the team, those who have joined lately, and those who have left."""
    return numbers([value for _label, value in page.context["figures"]])
