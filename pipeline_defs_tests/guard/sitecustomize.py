"""Refuses any connection or name look-up that would leave this machine.

The suite puts this folder on PYTHONPATH, so the processes that tests start are guarded too. Each
refusal is also written to a file, which fails the test even if the product swallows the error.
"""

import gc
import ipaddress
import os
import socket
import sys

LOG_VARIABLE = "PRICETRAIL_TEST_REFUSALS"


def is_loopback(host):
    if isinstance(host, bytes):
        host = host.decode()
    if host in (None, "", "localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def target_of(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        sock, address = arguments
        is_internet = sock.family in (socket.AF_INET, socket.AF_INET6)
        return address[0] if is_internet and address else None
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        return arguments[0]
    return None


def refuse_outside(event, arguments):
    if event.startswith("socket.") and not is_loopback(target := target_of(event, arguments)):
        with open(os.environ[LOG_VARIABLE], "a") as log:  # noqa: PTH123
            log.write(f"{event} {target}\n")
        raise PermissionError(f"Tests may reach loopback only, not {target}")


sys.addaudithook(refuse_outside)
# Here since every process of the suite loads this file: collecting less often saves a sixth of
# their CPU time.
gc.set_threshold(50_000)
