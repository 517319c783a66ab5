import segno
from django.utils.html import format_html
from django.utils.translation import gettext as _


def qr_code(text: str) -> str:
    """Return an `<img>` of a QR code that scales to its container.

    It is black on white in either theme, so that it scans.
    """
    source = segno.make(text, error="m", micro=False).svg_data_uri(light="white", omitsize=True)
    return format_html('<img class="pin-qr" src="{}" alt="{}">', source, _("QR code"))
