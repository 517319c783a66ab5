"""Clients for the SMSC and SMS.ru gateways. Both report a refusal in the body of an HTTP 200."""

from collections.abc import Callable
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote

import urllib3

SMSC = "https://smsc.ru/sys/send.php"
SMS_RU = "https://sms.ru/sms/send"
SECONDS = 8

# Wrong parameters or credentials, a forbidden text, or a number that is wrong or cannot be reached.
# Other codes are temporary: no money, a limit, a duplicate, a block of our address, or their fault.
_SMSC_FINAL = {1, 2, 5, 6, 7, 8}
_SMS_RU_FINAL = {200, *range(202, 206), *range(207, 218), 221, 222, 300, 301, 302}


class NotAccepted(Exception):
    """The gateway did not accept an SMS. The message says why, without the number or the text."""


class Refused(NotAccepted):
    """A permanent refusal. A retry would get the same answer, and SMSC blocks an address for it."""


def _smsc(url: SplitResult, phone: str, text: str) -> None:
    login, password = unquote(url.username or ""), unquote(url.password or "")
    fields = {"login": login, "psw": password} if password else {"apikey": login}
    options = dict(parse_qsl(url.query))
    if sender := options.get("sender"):
        fields["sender"] = sender
    if options.get("translit") in ("1", "yes", "true"):
        fields["translit"] = "1"
    # Its default is Windows-1251.
    answer = _post(SMSC, **fields, phones=phone, mes=text, charset="utf-8", fmt="3")
    if "error_code" in answer or "id" not in answer:
        kind = Refused if answer.get("error_code") in _SMSC_FINAL else NotAccepted
        raise kind(f"SMSC error {answer.get('error_code')}: {answer.get('error')}")


def _sms_ru(url: SplitResult, phone: str, text: str) -> None:
    digits, options = phone.lstrip("+"), dict(parse_qsl(url.query))
    sender = {"from": options["sender"]} if "sender" in options else {}
    answer = _post(
        SMS_RU, api_id=unquote(url.username or ""), to=digits, msg=text, json="1", **sender
    )
    # The request has a status, and each of its numbers another.
    for part in (answer, (answer.get("sms") or {}).get(digits, {})):
        if part.get("status") != "OK":
            kind = Refused if part.get("status_code") in _SMS_RU_FINAL else NotAccepted
            raise kind(f"SMS.ru error {part.get('status_code')}: {part.get('status_text')}")


def _post(address: str, /, **fields: str) -> dict[str, Any]:
    try:
        response = urllib3.PoolManager(retries=False, timeout=SECONDS).request_encode_body(
            "POST", address, fields, encode_multipart=False
        )
        answer = response.json() if response.status == 200 else None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise NotAccepted(type(error).__name__) from None
    if not isinstance(answer, dict):
        raise NotAccepted(f"HTTP {response.status}")
    return answer


BY_SCHEME: dict[str, Callable[[SplitResult, str, str], None]] = {"smsc": _smsc, "smsru": _sms_ru}
