# SPDX-License-Identifier: GPL-2.0-only
"""The metrics, judged by promtool and scraped by Prometheus, on loopback."""

import http.client
import json
import os
import socket
import subprocess
import time
import unittest

from mock_daemon import AILING, STATUS, DaemonTest

COUNTERS = {
    "buildid_statd_up": 1,
    'buildid_statd_build_info{version="1.2.3",source="pagecache",kernel="6.12.0"}': 1,
    "buildid_statd_start_time_seconds": 86400,
    "buildid_statd_mmaps_total": 100,
    "buildid_statd_faults_total": 11,
    'buildid_statd_missing_total{reason="page-not-cached"}': 9,
    'buildid_statd_missing_total{reason="shared-memory"}': 4,
    'buildid_statd_missing_total{reason="no-id"}': 0,
    "buildid_statd_lost_records_total": 17,
    "buildid_statd_recovered_files_total": 7,
    'buildid_statd_dropped_total{kind="events"}': 2,
    'buildid_statd_dropped_total{kind="files"}': 3,
    'buildid_statd_dropped_total{kind="notifications"}': 0,
    'buildid_statd_dropped_total{kind="evicted"}': 0,
    "buildid_statd_recursion_misses_total": 19,
    "buildid_statd_fallbacks_total": 0,
    "buildid_statd_open_events": 6,
}
EXPECTED = COUNTERS | {
    "buildid_statd_ledger_ok": 1,
    "buildid_statd_vault_ok": 1,
    'buildid_statd_vault_removed_total{limit="size"}': 8,
    'buildid_statd_vault_removed_total{limit="age"}': 1,
    'buildid_statd_vault_removed_total{limit="index"}': 0,
    "buildid_statd_vault_files": 21,
    "buildid_statd_vault_bytes": 1572864,
    "buildid_statd_vault_max_bytes": 1073741824,
    "buildid_statd_vault_pending_files": 2,
    "buildid_statd_vault_copied_files_total": 23,
    "buildid_statd_vault_copied_bytes_total": 5000,
    'buildid_statd_vault_not_kept_total{reason="disk-full"}': 3,
    'buildid_statd_vault_not_kept_total{reason="not-elf"}': 5,
    'buildid_statd_vault_not_kept_total{reason="too-large"}': 0,
    "buildid_statd_stacks_counting": 1,
    "buildid_statd_stack_frames_total": 1000,
    "buildid_statd_stack_frames_missing_total": 300,
    'buildid_statd_stack_frames_missing_by_cause_total{cause="page-not-cached"}': 200,
    'buildid_statd_stack_frames_missing_by_cause_total{cause="anonymous"}': 100,
    "buildid_statd_stacks_skipped_total": 0,
    "buildid_statd_stack_held_files": 4,
    "buildid_statd_stack_hold_limit": 4096,
}
DOWN = {"buildid_statd_up": 0}


def samples(text):
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {series: int(value) for series, _, value in lines}


def fetch(port, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Verb(DaemonTest):
    def test_standard_output(self):
        self.assertEqual(samples(self.ctl("metrics").stdout), EXPECTED)

    def test_what_does_not_work_has_no_numbers(self):
        self.reply_with(STATUS | AILING)
        expected = COUNTERS | {"buildid_statd_ledger_ok": 0, "buildid_statd_stacks_counting": 0}
        self.assertEqual(samples(self.ctl("metrics").stdout), expected)

    def test_file_is_replaced_whole(self):
        path = self.directory / "buildid.prom"
        path.write_text("old")
        with path.open() as reader:
            self.ctl("metrics", "--output", path, umask=0o022)
            self.assertEqual(reader.read(), "old")
        self.assertEqual(samples(path.read_text()), EXPECTED)
        self.assertEqual(path.stat().st_mode & 0o777, 0o644)

        self.socket.unlink()
        self.ctl("metrics", "-o", path, status=1)
        self.assertEqual(samples(path.read_text()), DOWN)
        self.assertEqual(list(self.directory.iterdir()), [path])

    def test_only_a_regular_file_is_replaced(self):
        self.assertIn("not a regular file", self.ctl("metrics", "-o", self.socket, status=1).stderr)
        self.assertTrue(self.socket.is_socket())


class Exporter(DaemonTest):
    def start(self, *command, **options):
        process = self.enterContext(subprocess.Popen(command, **options))
        self.addCleanup(process.kill)
        return process

    def setUp(self):
        super().setUp()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
            as_systemd_does = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0'
            self.start("sh", "-c", as_systemd_does, "sh", os.environ["EXPORTER"], "--socket", self.socket, stdin=listener)

    def test_http(self):
        self.enterContext(socket.create_connection(("127.0.0.1", self.port))).sendall(b"GET /never-finished")
        self.assertEqual(samples(fetch(self.port, "/metrics")[1]), EXPECTED)
        self.assertEqual(fetch(self.port, "/metrics", "HEAD"), (200, ""))
        self.assertEqual(fetch(self.port, "/")[0], 404)
        self.assertEqual(fetch(self.port, "/metrics", "POST")[0], 405)

    def test_daemon_that_hangs(self):
        self.daemon.answer = lambda _: []
        self.assertEqual(samples(fetch(self.port, "/metrics")[1]), DOWN)

    def test_prometheus_scrapes_it(self):
        job = {"job_name": "buildid", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}
        config = self.directory / "prometheus.yml"
        config.write_text(json.dumps({"scrape_configs": [job], "rule_files": [os.environ["RULES"]]}))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        prometheus = self.start(
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={self.directory}/data",
            f"--web.listen-address=127.0.0.1:{port}",
            "--log.level=error",
        )

        found, deadline = [], time.monotonic() + 90
        while not found and prometheus.poll() is None and time.monotonic() < deadline:
            time.sleep(0.5)
            try:
                status, body = fetch(port, "/api/v1/query?query=buildid_statd_missing_total")
            except ConnectionError:
                continue
            found = json.loads(body)["data"]["result"] if status == 200 else []
        self.assertEqual(
            {series["metric"]["reason"]: series["value"][1] for series in found},
            {"page-not-cached": "9", "shared-memory": "4", "no-id": "0"},
        )


class Listen(DaemonTest):
    def command(self, address):
        return [os.environ["EXPORTER"], "--socket", self.socket, f"--listen={address}"]

    def test_address_of_its_own(self):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
            taken = subprocess.run(self.command(f"127.0.0.1:{port}"), capture_output=True, text=True, timeout=60)
            self.assertIn("Address already in use", taken.stderr)
        exporter = self.enterContext(subprocess.Popen(self.command(f"127.0.0.1:{port}")))
        self.addCleanup(exporter.kill)

        text, deadline = "", time.monotonic() + 60
        while not text and time.monotonic() < deadline:
            try:
                text = fetch(port, "/metrics")[1]
            except ConnectionError:
                time.sleep(0.05)
        self.assertEqual(samples(text), EXPECTED)

    def test_bad_address(self):
        for address in ("", "19747", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", "localhost:19747", "[:1", "[]:1"):
            with self.subTest(address):
                result = subprocess.run(self.command(address), capture_output=True, text=True, timeout=60)
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"Bad value '{address}' for --listen", result.stderr)


if __name__ == "__main__":
    unittest.main()
