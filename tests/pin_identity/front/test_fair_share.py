"""How the front shares Django's threads among addresses."""

import asyncio
import threading
from functools import partial

import pytest

from pin_identity.front import fair_share
from pin_identity.front.threads import Threads


class Served:
    """The real front, before an application that holds each request until it is let go."""

    def __init__(self):
        self.begun, self.statuses, self._go = [], [], threading.Semaphore(0)
        self._threads, self._tasks = Threads(self._application), []

    def _application(self, environ, start_response):
        self.begun.append((environ["REMOTE_ADDR"], environ["PATH_INFO"]))
        assert self._go.acquire(timeout=30)
        start_response("200 OK", [])
        yield b""

    async def ask(self, address, path="/page", body=b"", times=1):
        scope = {"type": "http", "http_version": "1.1", "method": "POST", "path": path}
        scope |= {"query_string": b"", "headers": [], "client": (address, 1)}
        gone = asyncio.Event()

        async def receive(unread):
            if unread:
                return {"type": "http.request", "body": unread.pop()}
            await gone.wait()
            return {"type": "http.disconnect"}

        async def send(message):
            self.statuses += [message["status"]] if "status" in message else []

        for _ in range(times):
            answer = self._threads.answer(scope, partial(receive, [body]), send)
            self._tasks.append(asyncio.create_task(answer))
        for _ in range(10):  # Each is then running, or in its queue.
            await asyncio.sleep(0)
        return gone

    async def until_begun(self, count):
        async with asyncio.timeout(30):
            while len(self.begun) < count:
                await asyncio.sleep(0.001)

    async def let_go(self, count):
        """One at a time, each time until the next has begun."""
        for _ in range(count):
            begun = len(self.begun)
            self._go.release()
            await self.until_begun(begun + 1)

    async def finish(self):
        self._go.release(len(self._tasks))
        await asyncio.wait(self._tasks)


@pytest.fixture
def served(settings):
    settings.PIN_WEB_THREADS = 4
    return Served()


def test_a_newcomer_goes_before_the_rest_of_a_flood(served):
    async def story():
        await served.ask("192.0.2.1", times=50)
        await served.until_begun(4)
        await served.ask("192.0.2.2")
        await served.let_go(1)
        await served.finish()

    asyncio.run(story())
    assert served.begun[4] == ("192.0.2.2", "/page")
    assert served.statuses == [200] * 51


@pytest.mark.parametrize("path", ["/api/v1/auth/token", "/admin/login/"])
def test_one_password_is_checked_at_a_time_and_those_waiting_take_no_thread(served, path):
    async def story():
        for number in range(10):
            await served.ask(f"192.0.2.{number}", path)
        await served.ask("192.0.2.1", times=3)
        await served.until_begun(4)
        begun = sorted(each for _address, each in served.begun)
        await served.finish()
        return begun

    assert asyncio.run(story()) == [path, "/page", "/page", "/page"]
    assert served.statuses == [200] * 13


def test_one_address_can_fill_only_so_much_memory(served, monkeypatch):
    monkeypatch.setattr(fair_share, "HELD_BYTES", 250_000)

    async def story():
        await served.ask("192.0.2.1", body=b" " * 100_000, times=3)
        await served.ask("192.0.2.1", body=b"small")
        await served.ask("192.0.2.2", body=b" " * 100_000)
        await served.finish()
        await served.ask("192.0.2.1", body=b" " * 200_000)
        await served.finish()

    asyncio.run(story())
    assert served.statuses == [429, 200, 200, 200, 200, 200]


def test_a_request_whose_client_has_gone_leaves_the_queue(served):
    async def story():
        await served.ask("192.0.2.1", times=4)
        (await served.ask("192.0.2.1", "/abandoned")).set()
        await served.ask("192.0.2.1", "/later")
        await served.finish()

    asyncio.run(story())
    assert [path for _address, path in served.begun] == ["/page"] * 4 + ["/later"]


def test_requests_for_codes_queue_until_the_gateway_seems_to_hang(served, monkeypatch):
    async def story():
        await served.ask("192.0.2.1", "/api/v1/auth/code", times=2)
        await served.ask("192.0.2.1", "/me/", b"once=1&step=phone")
        await served.ask("192.0.2.1")
        await served.until_begun(3)
        monkeypatch.setattr(fair_share, "SMS_QUEUE_SECONDS", 0)
        await served.ask("192.0.2.1", "/join", b"step=phone")
        await served.until_begun(4)
        await served.finish()

    asyncio.run(story())
    assert [path for _address, path in served.begun[3:]] == ["/join", "/me/"]
