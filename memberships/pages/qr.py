import segno
from django.utils.html import format_html
from django.utils.translation import gettext as _


def qr_code(text: str) -> str:
    """An image that scales to its place. It is black on white in either theme, so that it scans."""
    source = segno.make(text, error="m", micro=False).svg_data_uri(light="white", omitsize=True)
    return format_html('<img class="pin-qr" src="{}" alt="{}">', source, _("QR code"))
