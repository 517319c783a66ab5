"""Headers that Django or DRF would fail on, sent to a real server."""

from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import urllib3

from tests.support.api import Api

FORM = "application/x-www-form-urlencoded"
PARTS = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nx\r\n--b--'
ODD = ["a*=nope''%41", "a*=x; a*0=y", "charset=hex", "charset=idna", "charset=undefined"]


def test_parameters_that_cannot_be_read_are_ignored(processes):
    url = processes.serve().url

    def status(method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Cookie"] = f"csrftoken={'a' * 32}"
        return urllib3.request(method, url + path, body=body, headers=headers).status

    def answers(odd):
        return [
            status("POST", "/nothing", b"x=1", Content_Type=f"{FORM}; {odd}"),
            status("GET", "/api/v1/access/check?permission=a", Content_Type=f"text/plain; {odd}"),
            status("POST", "/me/", PARTS, Content_Type=f"multipart/form-data; boundary=b; {odd}"),
            status("GET", "/api/docs", Accept=f"text/plain, text/html; {odd}"),
        ]

    assert {odd: answers(odd) for odd in ODD} == {odd: [404, 401, 400, 200] for odd in ODD}
    assert answers("charset=unknown") == [404, 401, 403, 200]  # The form is read, and is stale.


def test_the_charset_of_a_proxied_request_does_not_change_the_checks_query(processes, agent):
    check = f"{processes.serve().url}/api/v1/access/check?permission=catalog%2Eview"
    headers = {
        "Authorization": f"Bearer {Api(agent).token}",
        "Content-Type": "text/xml; charset=utf-16",
    }
    assert urllib3.request("GET", check, headers=headers).status == 204


def test_the_fronts_own_refusals_ignore_them_too(processes):
    address = urlsplit(processes.serve().url).netloc
    for odd in ODD:
        with closing(HTTPConnection(address)) as connection:
            headers = {"Content-Type": f"{FORM}; {odd}", "Content-Length": "9000000"}
            connection.request("POST", "/api/v1/auth/token", headers=headers)
            assert connection.getresponse().status == 413
