"""A stretch of network on loopback that can be cut or silenced."""

import asyncio
import threading


class Link:
    """Forwards its own port to another."""

    def __init__(self, target, port=0):
        self._target, self._is_silent = target, False
        self._open, self._dead = set(), set()
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            self._loop.create_server(lambda: _End(self), "127.0.0.1", port)
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._do(self._server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self):
        self._do(lambda: [end.transport.abort() for end in list(self._open)])

    def silence(self):
        """Its connections stay open and never carry anything again, not even their closing."""
        self._is_silent = True
        self._do(lambda: self._dead.update(self._open))

    def restore(self):
        """New connections work again."""
        self._is_silent = False

    def _do(self, action):
        async def call():
            action()

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()


class _End(asyncio.Protocol):
    def __init__(self, link, other=None):
        self._link, self._other = link, other

    def connection_made(self, transport):
        self.transport = transport
        self._link._open.add(self)
        if self._link._is_silent:
            self._link._dead.add(self)
        elif self._other is None:
            transport.pause_reading()
            self._dialling = asyncio.create_task(self._dial())

    async def _dial(self):
        try:
            _transport, self._other = await asyncio.get_running_loop().create_connection(
                lambda: _End(self._link, self), "127.0.0.1", self._link._target
            )
            self.transport.resume_reading()
        except OSError:
            self.transport.abort()

    def data_received(self, data):
        if self not in self._link._dead and not self._other.transport.is_closing():
            self._other.transport.write(data)

    def connection_lost(self, error):
        self._link._open.discard(self)
        if self._other and self not in self._link._dead:
            self._other.transport.close()
        self._link._dead.discard(self)
