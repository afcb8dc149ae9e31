# SPDX-License-Identifier: GPL-2.0-only
"""Bad input, and output that cannot be written."""

import gzip
import os
import pty
import random
import resource
import signal
import stat
import struct
import subprocess
import time
from pathlib import Path

import perfdata as pd
import support
from perfdata import Parsed, Recording
from support import ID_A, content, patched


class Mishaps(support.AppTestCase):
    def assert_refused(self, data, message):
        Path("in.data").write_bytes(data)
        for arguments in (["report"], ["fix"], ["fix", "-o", "out.data"]):
            self.assertRegex(self.run_tool(*arguments, "-i", "in.data", status=1).stderr, message)
        self.assertEqual(sorted(os.listdir()), ["app", "in.data"])
        self.assertEqual(content("in.data"), data)

    def test_output_in_another_mount_namespace_leaves_our_file_of_that_name(self):
        if subprocess.call(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL):
            self.skipTest("this takes a mount namespace")
        Recording().write("in.data")
        os.mkdir("inner")
        Path("inner/out.data").write_text("ours")
        script = "mount -t tmpfs none inner && echo old >inner/out.data && echo ready && exec cat"
        command = ["unshare", "--mount", "sh", "-c", script]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
            self.assertEqual(other.stdout.readline(), b"ready\n")
            theirs = f"/proc/{other.pid}/root{self.home}/inner/out.data"
            self.run_tool("fix", "-i", "in.data", "-o", theirs)
            self.assertTrue(content(theirs) == content("in.data"))
        self.assertEqual(Path("inner/out.data").read_text(), "ours")

    def test_the_message_has_the_offset_and_the_cause(self):
        r = self.good()
        data, begin = bytes(r), 104 + 8 + 144
        second, last = begin + len(r.records[0]), begin + len(b"".join(r.records[:-1]))
        for bad, message in (
            (b"", "offset 0: not a perf recording: it is empty"),
            (content(self.app), "offset 0: not a perf recording"),
            (gzip.compress(data), "offset 0: not a perf recording: it is compressed"),
            (data[:50], "offset 50: truncated"),
            (data[: begin + 20], f"offset {begin}: truncated or corrupt: the data section"),
            (patched(data, 8, "Q", 50), "offset 8: corrupt: a header"),
            (patched(data, 16, "Q", 0), "offset 16: corrupt: an event attribute"),
            (patched(data, 48, "Q", 2**64 - 8), f"offset {begin}: truncated or corrupt"),
            (patched(data, second + 6, "H", 0), f"offset {second}: corrupt: a record of type 9 cannot take 0 bytes"),
            (patched(data, last + 6, "H", 48), f"offset {last}: truncated or corrupt: a record runs past"),
            (patched(data, last, "IHHQ", pd.AUXTRACE, 0, 40, 2**64 - 1), f"offset {last}: .* payload runs past"),
            (patched(data, second, "I", pd.COMPRESSED), f"offset {second}: corrupt: cannot decompress"),
        ):
            with self.subTest(message):
                self.assert_refused(bad, "in.data: " + message)

    def test_decompression_has_limits(self):
        r = Recording()
        repeat = (2 | 0x20000 << 3).to_bytes(3, "little") + b"\x10"
        r.records = [r.record(pd.COMPRESSED, 0, b"\x28\xb5\x2f\xfd\x00\x40" + repeat * 16000)]
        self.assert_refused(bytes(r), "expands more than the limit of 16384 times")

    def test_an_endless_foreign_stream(self):
        self.assertIn("not a perf recording", self.run_tool("report", "-i", "/dev/zero", status=1).stderr)

    def test_a_directory_with_a_fifo(self):
        os.mkdir("in")
        self.assertIn("cannot read 'data'", self.run_tool("report", "-i", "in", status=1).stderr)
        self.good().write("in/data")
        os.mkfifo("in/data.0")
        self.assertRegex(self.run_tool("report", "-i", "in").stderr, "data.0.*not a regular file")

    def test_an_unfinished_recording(self):
        for chunk_type in (0, pd.COMPRESSED):
            r = self.good(chunk_type=chunk_type, chunk_size=40)
            end = 104 + 8 + 144 + len(r.body(r.records))
            Path("in.data").write_bytes(patched(bytes(r), 48, "Q", 0)[: end - 3])
            self.assertIn("warning: in.data: perf has not finished", self.run_tool("report", "-i", "in.data").stderr)
            self.assertEqual(self.report()["records"]["sample"], 8)
            self.fix("--trust-path")
            for perf in support.perfs():
                self.assertEqual(self.perf_ids(perf, "out.data", self.app), [ID_A])
                self.assertEqual(len(self.perf_samples(perf, "out.data")), 8)

    def test_the_end_of_a_pipe_capture(self):
        data = bytes(self.good(pipe=True))
        for tail, cause in ((b"[ perf record: Woken up 1 times ]\n", "text follows"), (data[-40:-3], "a record runs")):
            Path("in.data").write_bytes(data + tail)
            self.assertRegex(self.run_tool("fix", "-i", "in.data").stderr, f"warning: .* offset {len(data)}: {cause}")
            self.assertEqual(Parsed("in.data").ids(self.app), [ID_A])
            self.assertTrue(content("in.data").endswith(tail))

    def test_a_file_that_is_being_written_is_not_replaced(self):
        with open(self.good(pipe=True).write("in.data"), "ab"):
            self.assertIn("still being written", self.run_tool("fix", "-i", "in.data", status=1).stderr)

    def test_random_damage_never_crashes(self):
        rng = random.Random(int(os.environ.get("SEED", "0")))
        seeds = [bytes(self.good(pipe=pipe, chunk_type=kind)) for pipe in (False, True) for kind in (0, 81, 83)]
        for _ in range(120):
            data = bytearray(rng.choice(seeds))
            for _ in range(rng.randrange(1, 4)):
                data[rng.randrange(len(data))] = rng.choice((0, 1, 8, 66, 71, 81, 255))
            Path("in.data").write_bytes(data[: rng.choice((len(data), len(data), rng.randrange(len(data))))])
            result = self.run_tool("fix", "--all", "--trust-path", "-i", "in.data", "-o", "out.data", status=None)
            if result.returncode == 0:
                self.report("out.data")
            else:
                self.assertRegex(result.stderr, r"\Abuildidctl: in.data: offset \d+: .*\n\Z")

    def test_permissions_and_links(self):
        self.good().write("in.data")
        os.chmod("in.data", 0o640)
        os.symlink("in.data", "link")
        self.fix()
        self.run_tool("fix", "-i", "link")
        self.assertEqual([stat.S_IMODE(os.stat(name).st_mode) for name in ("in.data", "out.data")], [0o640] * 2)
        self.assertTrue(os.path.islink("link"))
        self.assertEqual(Parsed("in.data").ids(self.app), [ID_A])

    def test_the_acl_and_other_attributes_stay(self):
        self.good().write("in.data")
        nobody = 0xFFFFFFFF
        entries = ((1, 6, nobody), (2, 4, 1000), (4, 0, nobody), (16, 4, nobody), (32, 0, nobody))
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
        wanted = {"system.posix_acl_access": acl, "user.origin": b"host7"}
        for name, value in wanted.items():
            os.setxattr("in.data", name, value)
        self.fix()
        self.run_tool("fix", "-i", "in.data")
        for path in ("in.data", "out.data"):
            self.assertEqual(Parsed(path).ids(self.app), [ID_A])
            self.assertEqual({name: os.getxattr(path, name) for name in wanted}, wanted)

    def test_a_recording_that_appears_meanwhile_is_not_replaced(self):
        """fix waits for its ledger, which is a FIFO, with the first recording open."""
        os.mkfifo("ledger")
        for keep_inode in (False, True):
            newer = content(self.good().write("in.data")) + b"newer"
            with subprocess.Popen(self.command("fix", "-i", "in.data", "--ledger", "ledger"), stderr=subprocess.PIPE) as fix:
                with open("ledger", "w") as ledger:
                    if not keep_inode:
                        os.rename("in.data", "in.data.old")
                    Path("in.data").write_bytes(newer)
                    ledger.write('{"format":"buildid-ledger","version":1}\n{"rows":0}\n')
                self.assertIn(b"replaced during the repair", fix.stderr.read())
            self.assertEqual((fix.returncode, content("in.data")), (1, newer))
        self.assertEqual(sorted(os.listdir()), ["app", "in.data", "in.data.old", "ledger"])

    def test_a_fifo_as_output_stays_one(self):
        self.good().write("in.data")
        os.mkfifo("fifo")
        with open(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
            self.run_tool("fix", "-i", "in.data", "-o", "fifo")
            Path("out.pipe").write_bytes(fifo.read())
        self.assertEqual(Parsed("out.pipe").ids(self.app), [ID_A])

    def test_no_room(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

        os.mkdir("dir")
        for source in (self.good().write("in.data"), Path(self.good().write("dir/data")).parent):
            before = content(".")
            for options in ((), ("-o", "out.data")):
                result = self.run_tool("fix", "-i", source, *options, status=1, preexec_fn=limit)
                self.assertRegex(result.stderr, "Cannot write .*: File too large")
                self.assertEqual(content("."), before)
        self.assertEqual(sorted(os.listdir()), ["app", "dir", "in.data"])

    def large(self, path):
        """Its AUXTRACE payload is a hole, which takes no room and long to copy."""
        r = self.good(pipe=True)
        r.records.append(patched(r.auxtrace(b""), 8, "Q", 1 << 30))
        os.truncate(r.write(path), len(bytes(r)) + (1 << 30))

    def test_a_kill_leaves_nothing_behind(self):
        self.large("in.data")
        os.mkdir("dir")
        self.good().write("dir/data")
        Path("dir/other").write_bytes(b"no holes" * (16 << 20))
        before = os.stat("in.data")
        for options in (("-i", "in.data"), ("-i", "in.data", "-o", "out"), ("-i", "dir", "-o", "out")):
            with subprocess.Popen(self.command("fix", *options)) as fix:
                while int(Path(f"/proc/{fix.pid}/io").read_text().split()[3]) < 1 << 20:
                    self.assertIsNone(fix.poll())
                    time.sleep(0.002)
                fix.kill()
            self.assertEqual(fix.returncode, -signal.SIGKILL)
            for _ in range(500):
                if len(os.listdir()) > 3:
                    time.sleep(0.02)
            self.assertEqual(sorted(os.listdir()), ["app", "dir", "in.data"])
            self.assertEqual(os.stat("in.data").st_ctime_ns, before.st_ctime_ns)

    def test_progress_shows_on_a_terminal_only(self):
        r = self.good(pipe=True)
        r.records += r.records[1:] * 10000
        r.write("in.data")
        terminal, device = pty.openpty()
        with subprocess.Popen(self.command("fix", "-i", "in.data", "-o", "-"), stdout=subprocess.PIPE, stderr=device) as fix:
            fix.stdout.read(1)
            time.sleep(0.4)
            fix.stdout.read()
        self.assertRegex(os.read(terminal, 4096), rb"\rWriting: +\d+%")
        self.assertNotIn("%", self.run_tool("fix", "-i", "in.data", "-o", "-").stderr)
        self.assertEqual(subprocess.call(self.command("fix", "-o", "-"), stdout=device, stderr=device), 2)


support.main()
