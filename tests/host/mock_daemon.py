# SPDX-License-Identifier: GPL-2.0-only
"""A stand-in for the daemon's socket, since BPF runs only in the VM."""

import contextlib
import json
import os
import socketserver
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

BUILDIDCTL = os.environ["BUILDIDCTL"]

STATUS = {
    "version": "1.2.3",
    "kernel": "6.12.0",
    "source": "pagecache",
    "source_reason": "the parser cannot be traced",
    "kernel_counter": False,
    "since_usec": 86_400_000_000,
    "totals": {"mmaps": 100, "faults": 11, "missing": 13, "lost": 17, "dropped": 5, "recovered": 7},
    "dropped": {"events": 2, "files": 3, "notifications": 0, "evicted": 0},
    "missing_by_reason": [
        {"reason": "page-not-cached", "missing": 9},
        {"reason": "shared-memory", "missing": 4},
        {"reason": "no-id", "missing": 0},
    ],
    "open_events": 6,
    "recursion_misses": 19,
    "fallbacks": 0,
    "worst_files": [{"path": "/usr/bin/ls", "faults": 9, "missing": 9, "reason": "page-not-cached"}],
    "cgroup_v1_only": False,
    "ledger_error": None,
    "vault": {
        "error": None,
        "removed": {"size": 8, "age": 1, "index": 0},
        "files": 21,
        "bytes": 3 << 19,
        "max_bytes": 1 << 30,
        "pending": 2,
        "copied_files": 23,
        "copied_bytes": 5000,
        "not_kept": {"disk-full": 3, "not-elf": 5, "too-large": 0},
    },
    "stacks": {
        "counting": True,
        "reason": None,
        "frames": 1000,
        "missing": 300,
        "held": 4,
        "hold_limit": 4096,
        "skipped": 0,
        "missing_by_cause": [{"cause": "page-not-cached", "missing": 200}, {"cause": "anonymous", "missing": 100}],
    },
}
AILING = {
    "cgroup_v1_only": True,
    "ledger_error": "the disk is full",
    "vault": None,
    "stacks": {"counting": False, "reason": "no hook", "frames": None, "held": None, "missing_by_cause": []},
}


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        pending = b""
        with contextlib.suppress(ConnectionError):
            while chunk := self.request.recv(4096):
                *requests, pending = (pending + chunk).split(b"\0")
                for request in map(json.loads, requests):
                    self.server.requests.append(request)
                    for reply in self.server.answer(request):
                        if reply is None:
                            return
                        self.request.sendall(json.dumps(reply).encode() + b"\0")


class DaemonTest(unittest.TestCase):
    """`self.daemon.answer` turns a request into replies, of which None hangs up."""

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.socket = self.directory / "stats.sock"
        self.daemon = self.enterContext(socketserver.ThreadingUnixStreamServer(str(self.socket), Connection))
        self.daemon.requests = []
        self.reply_with(STATUS)
        threading.Thread(target=self.daemon.serve_forever, args=(0.02,)).start()
        self.addCleanup(self.daemon.shutdown)

    def reply_with(self, parameters):
        self.daemon.answer = lambda _: [{"parameters": parameters}]

    def reply_by_method(self, **replies):
        self.daemon.answer = lambda request: replies[request["method"].rpartition(".")[2]]

    def ctl(self, *arguments, status=0, stdout=subprocess.PIPE, **options):
        result = subprocess.run(
            [BUILDIDCTL, "--socket", self.socket, *arguments],
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=60,
            check=False,
            **options,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result
