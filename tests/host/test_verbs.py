# SPDX-License-Identifier: GPL-2.0-only
"""The query verbs as a user meets them."""

import json
import os
import pty
import signal
import subprocess
import unittest

from mock_daemon import AILING, BUILDIDCTL, STATUS, DaemonTest

PAGE_ROWS = 200


class Status(DaemonTest):
    def test_is_the_default_and_passes_json_through(self):
        self.assertEqual(json.loads(self.ctl("--json").stdout), STATUS)

    def test_table(self):
        text = self.ctl("status", env=os.environ | {"TZ": "UTC"}).stdout
        for line in (
            r"Source +pagecache: the parser cannot be traced",
            r"Since +1970-01-02 00:00:00 UTC",
            r"Mmaps +100 ",
            r"Faults +11 ",
            r"Missing +13 .*\n  page-not-cached +9 .*\n  shared-memory +4 .*JIT.*\nRecovered +7 ",
            r"Lost +17 ",
            r"Dropped +5 .*\n  events +2 .*\n  files +3 ",
            r"Recursion misses +19 ",
            r" +9 +9 +page-not-cached +/usr/bin/ls$",
        ):
            self.assertRegex(text, f"(?m)^{line}")

    def test_vault_and_stacks(self):
        text = self.ctl().stdout
        self.assertNotRegex(text, "Vault|Ledger|Cgroups|not counted")
        for line in (
            r"Kept +21 .* 1\.5 of 1024 MiB",
            r"Pending +2 ",
            r"Not kept +8 .*\n  disk-full +3 .*free space\n  not-elf +5 .*\nStack frames +1000 ",
            r"Frames missing +300 .*\n  page-not-cached +200 .*\n  anonymous +100 .*JIT.*\nHeld +4 .*4096",
        ):
            self.assertRegex(text, f"(?m)^{line}")

    def test_what_does_not_work_is_at_the_top(self):
        self.reply_with(STATUS | AILING)
        top, totals, _ = self.ctl().stdout.split("\n\n")
        for line in ("Cgroups +only version 1", "Ledger +FAILED: the disk is full", "Vault +off", "BPF stacks +not counted: no hook"):
            self.assertRegex(top, f"(?m)^{line}")
        self.assertNotRegex(totals, "Kept|frames")
        self.reply_with(STATUS | {"vault": STATUS["vault"] | {"error": "the disk is full", "files": None, "bytes": None}})
        self.assertRegex(self.ctl().stdout, r"(?ms)^Vault +FAILED: the disk is full.*^Kept +-  binaries in the vault$")

    def on_terminal(self, **variables):
        reader, writer = pty.openpty()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        self.ctl(stdout=writer, env={"TERM": "xterm"} | variables)
        text = b""
        while b"/usr/bin/ls" not in text:
            text += os.read(reader, 4096)
        return text

    def test_colour(self):
        self.assertIn(b"\x1b[31m", self.on_terminal())
        self.assertNotIn(b"\x1b", self.on_terminal(NO_COLOR="1"))
        self.assertNotIn(b"\x1b", self.on_terminal(TERM="dumb"))
        self.assertNotIn("\x1b", self.ctl(env={"TERM": "xterm"}).stdout)


class Lists(DaemonTest):
    def serve_events(self, count):
        def answer(request):
            start = int(request["parameters"].get("after", 0))
            end = min(start + PAGE_ROWS, count)
            events = [{"id": i, "recorder": str(i % 2), "comm": "perf", "mmaps": 3} for i in range(start, end)]
            return [{"parameters": {"events": events, "next": str(end) if end < count else None}}]

        self.daemon.answer = answer

    def test_every_page_is_read_with_the_filter(self):
        self.serve_events(20_000)
        events = json.loads(self.ctl("events", "--json", "--pid=7", "--faults", "--cgroup", r"a\x2db").stdout)
        self.assertEqual([e["id"] for e in events["events"]], [*range(0, 20_000, 2), *range(1, 20_000, 2)])
        for request in self.daemon.requests:
            self.assertEqual(request["parameters"]["filter"], {"pid": 7, "only_faults": True, "cgroup": r"a\x2db"})
        lines = self.ctl("events").stdout.splitlines()
        self.assertEqual(len(lines), 1 + 20_000 + 2)
        self.assertRegex(lines[-1], r"total +closed +30000 ")

    def test_events_that_counted_nothing_are_left_out(self):
        events = [
            {"id": 1, "recorder": "a", "comm": "perf", "open": False},
            {"id": 2, "recorder": "a", "comm": "perf", "open": True, "mmaps": 1},
            {"id": 3, "recorder": "a", "comm": "perf", "open": True, "lost": 2},
            {"id": 4, "recorder": "a", "comm": "perf", "open": True},
            {"id": 5, "recorder": "b", "comm": "buildidctl", "open": False},
            {"id": 6, "recorder": "c", "comm": "agent", "open": False},
            {"id": 7, "recorder": "c", "comm": "agent", "open": True},
            {"id": 8, "recorder": "c", "comm": "agent", "open": True},
        ]
        self.reply_with({"events": events})

        def ids(result):
            return " ".join(line.split()[2] for line in result.stdout.splitlines()[1:])

        result = self.ctl("events")
        self.assertEqual(ids(result), "2 3 total 7")
        self.assertIn("Left out 5 ", result.stderr)
        self.assertEqual(ids(self.ctl("events", "--all")), "1 2 3 4 total 5 6 7 8 total")
        self.assertEqual(json.loads(self.ctl("events", "--json").stdout), {"events": events})

    def test_the_name_that_says_most_is_shown(self):
        row = {"faults": 1, "missing": 1, "path": "/x"}
        for names, shown in (
            ({"unit": "cron.service"}, "cron.service"),
            ({"machine": "db"}, "db"),
            ({"container": "0123456789abcdef", "pod_uid": "1"}, "0123456789ab"),
            ({"pod_namespace": "shop", "pod_name": "web-0"}, "shop/web-0"),
        ):
            row |= names
            self.reply_with({"cgroups": [row]})
            self.assertEqual(self.ctl("cgroups").stdout.split()[-2], shown)

    def test_files_of_stacks(self):
        few = {"path": "/bin/go", "cause": "other", "reason": "note-out-of-reach", "missing": 5, "held": False}
        many = {"path": "/bin/db", "cause": "page-not-cached", "missing": 70, "held": True, "pid": 9, "comm": "db"}
        self.reply_by_method(
            ListFiles=[{"parameters": {"files": []}}],
            ListStackFiles=[{"parameters": {"stack_files": [few, many]}}],
        )
        listed = json.loads(self.ctl("files", "--json", "--pid=9").stdout)
        self.assertEqual(listed, {"files": [], "stack_files": [many, few]})
        self.assertEqual(self.daemon.requests[-1]["parameters"], {"filter": {"pid": 9}})
        rows = [" ".join(line.split()) for line in self.ctl("files").stdout.splitlines()[2:]]
        self.assertEqual(rows, ["70 page-not-cached yes 9 db - /bin/db", "5 note-out-of-reach no - - - /bin/go"])

    def test_the_vault_shows_one_line_for_each_binary(self):
        app = {"path": "/app", "ctime_ns": 1, "uid": 0, "hash": "a", "last_seen": 60}
        rows = [app, app | {"ctime_ns": 2, "last_seen": 180}, app | {"ctime_ns": 3, "last_seen": 120}]
        rows += [app | {"ctime_ns": 4, "hash": "b"}, app | {"ctime_ns": 5, "hash": "b", "uid": 1000}]
        self.reply_by_method(GetStatus=[{"parameters": STATUS}], ListBinaries=[{"parameters": {"binaries": rows}}])
        lines = self.ctl("vault", env=os.environ | {"TZ": "UTC"}).stdout.splitlines()
        shown = [line.split()[3:5] for line in lines if line.endswith("/app")]
        self.assertEqual(shown, [["00:03", "0"], ["00:01", "0"], ["00:01", "1000"]])
        self.assertEqual(json.loads(self.ctl("vault", "--json").stdout)["binaries"], rows)

    def test_empty(self):
        for verb in ("events", "files", "cgroups"):
            self.reply_with({verb: [], "stack_files": []})
            self.assertEqual(json.loads(self.ctl(verb, "--json").stdout), {verb: []})
            self.assertEqual(self.ctl(verb).stdout, f"No {verb} to show.\n")

    def test_text_from_any_socket_stays_text(self):
        self.reply_with({"files": [{"path": "/a\nb\x1b[2J\x9b\u202e" + r"\xff\\é"}], "stack_files": []})
        shown = r"/a\x0ab\x1b[2J\xc2\x9b\xe2\x80\xae\xff\\é"
        self.assertEqual(self.ctl("files", env={"LC_ALL": "C"}).stdout.splitlines()[1].split()[-1], shown)
        self.assertEqual(json.loads(self.ctl("files", "--json").stdout)["files"][0]["path"], shown)

    def test_a_host_without_locales(self):
        self.reply_with({"files": [{"path": r"/\xff/é", "comm": "é"}], "stack_files": []})
        command = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /usr/lib/locale && exec "$@"', "-"]
        if subprocess.run([*command, "true"], check=False).returncode != 0:
            self.skipTest("no mount namespace can be made here")
        text = subprocess.check_output([*command, BUILDIDCTL, "--socket", self.socket, "files"], text=True, timeout=60)
        self.assertEqual(text.split()[-1], r"/\xff/\xc3\xa9")

    def test_bad_replies_print_nothing(self):
        for reply, message in (
            ({"parameters": {}}, "no list 'files'"),
            ({"parameters": {"files": [1]}}, "no object"),
            ({"parameters": {"files": [{"\x9b": 1}]}}, "Bad message"),
            ({"parameters": {"files": [{}], "next": "same"}}, "next page"),
            ({"error": "io.buildid.Stats.TooManyConnections"}, "TooManyConnections"),
            (None, "closed the connection"),
        ):
            with self.subTest(message):
                self.daemon.answer = lambda _, reply=reply: [reply]
                result = self.ctl("files", "--json", status=1)
                self.assertIn(message, result.stderr)
                self.assertEqual(result.stdout, "")


class Habits(DaemonTest):
    def closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        return writer

    def test_closed_pipe_is_quiet(self):
        self.assertEqual(self.ctl(stdout=self.closed_pipe(), status=-signal.SIGPIPE).stderr, "")
        # Python ignores SIGPIPE, as systemd does for its services.
        self.assertEqual(self.ctl(stdout=self.closed_pipe(), status=1, restore_signals=False).stderr, "")

    def test_full_disk_is_not(self):
        with open("/dev/full", "wb") as full:
            self.assertIn("No space left", self.ctl(stdout=full, status=1).stderr)

    def test_watch(self):
        record = {"path": "/bin/ls", "fault": True}
        self.reply_by_method(
            Watch=[
                {"parameters": {"record": None, "skipped": 0}, "continues": True},
                {"parameters": {"record": record, "skipped": 4}, "continues": True},
                None,
            ],
        )
        lines = self.ctl("watch", "--json", status=1).stdout.splitlines()
        self.assertEqual([json.loads(line) for line in lines], [{"skipped": 4}, record])

    def test_watch_stacks(self):
        file = {"path": "/bin/db", "cause": "page-not-cached", "held": True, "pid": 9, "comm": "db"}
        self.reply_by_method(Watch=[{"parameters": {"stack": file}}])
        self.assertEqual(json.loads(self.ctl("watch", "--json").stdout), {"stack": file})
        self.assertIs(self.daemon.requests[-1]["parameters"]["stacks"], True)
        self.assertRegex(self.ctl("watch").stdout, r"  stack +db\[9\]  -  /bin/db \(page-not-cached, held\)\n$")

    def test_idle_watch_ends_with_its_reader(self):
        self.reply_by_method(Watch=[{"parameters": {"skipped": 0}, "continues": True}])
        self.ctl("watch", stdout=self.closed_pipe())

    def test_no_daemon(self):
        self.socket.unlink()
        for verb in ("status", "events", "files", "cgroups", "watch", "selftest", "metrics"):
            self.assertIn("systemctl start buildid-statd", self.ctl(verb, status=1).stderr)

    def test_wrong_usage_is_named(self):
        for *arguments, named in (
            ("stats", "'stats'"),
            ("status", "now", "'now'"),
            ("events", "--pid=12x", "'12x'"),
            ("events", "--pid=0", "'0'"),
            ("files", "--pid", "'--pid'"),
            ("files", "--faults=yes", "'--faults=yes'"),
            ("files", "--help=yes", "'--help=yes'"),
            ("files", "--all", "'--all'"),
            ("cgroups", "--pid=1", "'--pid=1'"),
            ("watch", "--cgroup=", "--cgroup"),
            ("watch", "-x", "'-x'"),
            ("metrics", "--json", "JSON"),
        ):
            with self.subTest(arguments):
                self.assertIn(named, self.ctl(*arguments, status=2).stderr)
        self.assertEqual(self.daemon.requests, [])


if __name__ == "__main__":
    unittest.main()
