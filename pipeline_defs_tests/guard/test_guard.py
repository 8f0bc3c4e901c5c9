"""The guard is shown the audit events that sockets raise. No packet or query is ever sent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EVENTS = [
    "sys.audit('socket.getaddrinfo', 'shop.example', 443, 0, 0, 0)",
    "with socket.socket() as s: sys.audit('socket.connect', s, ('192.0.2.1', 80))",
]


@pytest.mark.parametrize("event", EVENTS)
def test_anything_beyond_loopback_is_refused_and_recorded(event, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PRICETRAIL_TEST_REFUSALS", "refusals")
        with pytest.raises(PermissionError):
            exec(f"import socket, sys\n{event}")
        child = [sys.executable, "-c", f"import socket, sys\n{event}"]
        assert subprocess.run(child, env=os.environ, capture_output=True).returncode == 1
    assert len(Path("refusals").read_text().splitlines()) == 2
