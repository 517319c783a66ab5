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
