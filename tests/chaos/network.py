"""Hosts in network namespaces of their own, on one bridge that can drop their packets.

The bridge is in a new namespace too, which this process moves into. So the machine's own network is
never touched, and all of it goes when the last process ends.
"""

import ctypes
import os
import re
from contextlib import contextmanager
from dataclasses import dataclass

from pin_identity.local import programs

SUBNET, OWN_ADDRESS = "10.77.0.0/24", "10.77.0.1"

_CLONE_NEWNET = 0x40000000
_RULES = """
    table bridge chaos {
        set cut { type ipv4_addr . ipv4_addr; }
        chain forward {
            type filter hook forward priority 0;
            ip saddr . ip daddr @cut counter drop
        }
    }"""


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _present_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _ip(*commands):
    programs.run("ip", "-batch", "-", input="\n".join(commands))


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    namespace: int

    @contextmanager
    def entered(self):
        """A process that this thread starts meanwhile runs on the host."""
        own = _present_namespace()
        _call("setns", self.namespace, _CLONE_NEWNET)
        try:
            yield
        finally:
            _call("setns", own, _CLONE_NEWNET)
            os.close(own)


class Network:
    """Make it before any thread is started, since only later ones follow it into the namespace."""

    def __init__(self):
        _call("unshare", _CLONE_NEWNET)
        self._own, self.hosts = _present_namespace(), []
        _ip(
            "link set lo up",
            "link add bridge0 type bridge",
            f"address add {OWN_ADDRESS}/24 dev bridge0",
            "link set bridge0 address 02:00:00:00:00:01 up",
        )
        programs.run("nft", "--file", "-", input=_RULES)

    def add_host(self, name):
        number = len(self.hosts) + 2
        _call("unshare", _CLONE_NEWNET)
        host = Host(name, f"10.77.0.{number}", _present_namespace())
        _call("setns", self._own, _CLONE_NEWNET)
        there = f"/proc/{os.getpid()}/fd/{host.namespace}"
        _ip(
            f"link add port{number} type veth peer name eth0 netns {there}",
            f"link set port{number} master bridge0 up",
        )
        with host.entered():
            _ip("link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up")
        self.hosts.append(host)
        return host

    @contextmanager
    def cut(self, routes):
        """Each route is a sender and a receiver. Neither is told that its packets vanish."""
        pairs = ", ".join(f"{sender.address} . {receiver.address}" for sender, receiver in routes)
        programs.run("nft", f"add element bridge chaos cut {{ {pairs} }}")
        try:
            yield
        finally:
            programs.run("nft", "flush set bridge chaos cut")

    def dropped(self):
        return int(re.search(r"packets (\d+)", programs.run("nft", "list table bridge chaos"))[1])
