"""Forms as a browser sends them: with the hidden inputs and the values that the page had."""

import re
from html.parser import HTMLParser


class _Inputs(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.forms, self._open = [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        if tag == "form":
            self.forms.append({})
        elif tag in ("select", "textarea"):
            self._open = attrs.get("name")
        elif tag == "option" and self._open:
            if "selected" in attrs or self._open not in self.forms[-1]:
                self.forms[-1][self._open] = (
                    attrs["value"] if "selected" in attrs or not self._is_picker else []
                )
        elif tag == "input" and "name" in attrs:
            is_choice = attrs.get("type") in ("checkbox", "radio")
            if attrs.get("type") != "file" and (not is_choice or "checked" in attrs):
                self.forms[-1][attrs["name"]] = attrs.get("value", "on" if is_choice else "")
        if tag == "select":
            self._is_picker = "multiple" in attrs

    def handle_data(self, data):
        if self._open and self.lasttag == "textarea":
            self.forms[-1][self._open] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


class Tab:
    """An open page. It keeps what it showed, whatever happens elsewhere."""

    def __init__(self, client, address):
        self.client = client
        self._take(client.get(address, follow=True))

    def send(self, **typed):
        """Press the button, and stay on this page, as the first of two clicks does."""
        return self.client.post(self.address, {**self.values, **typed})

    def press(self, **typed):
        """Returns the text of the page that follows, which this tab then shows."""
        self._take(self.client.post(self.address, {**self.values, **typed}, follow=True))
        return self.text

    def _take(self, page):
        self.page, self.text, self.address = page, page.text, page.wsgi_request.get_full_path()
        self.values = next((form for form in _Inputs(page.text).forms if "once" in form), None)


def secret_on(text):
    return re.findall(r'pin-secret">\s*<code>(.+?)<', text, re.S)
