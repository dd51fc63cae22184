"""Keeping libraries off the network."""

import os
import socket


def forestall_probes() -> None:
    # pydicom and PyVista import urllib3, which binds a socket on import to test for IPv6 unless told.
    socket.has_ipv6 = False
    # transformers would otherwise look on the hub for native code to run a model's layers with.
    os.environ["USE_HUB_KERNELS"] = "0"
