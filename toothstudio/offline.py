"""Keeping libraries off the network."""

import socket


def forestall_probes() -> None:
    """pydicom and PyVista import urllib3, which binds a socket on import to test for IPv6 unless told."""
    socket.has_ipv6 = False
