# SPDX-License-Identifier: GPL-2.0-only
"""Where the verbs write: past other users' links, and on a disk that the cache shares."""

import os
import subprocess
import unittest
from pathlib import Path

import sampled
import support
from perfdata import Parsed, Recording
from support import ID_A, content, identity

OTHER_USER = 65534


@unittest.skipUnless(os.geteuid() == 0, "the rule is for root")
class Links(sampled.TestCase):
    VERBS = (("fix",), ("archive",), ("export", "--format=folded"))

    def setUp(self):
        super().setUp()
        app = self.program()
        self.record((app, identity(app), 1))
        os.mkdir("roots")
        Path("roots/file").write_bytes(content("in.data"))

    def link(self, name, target, owner):
        os.symlink(target, name)
        os.lchown(name, owner, owner)

    def test_another_users_link_is_not_followed_anywhere_in_the_path(self):
        self.link("to-file", "roots/file", OTHER_USER)
        self.link("to-nothing", "roots/new", OTHER_USER)
        self.link("to-directory", "roots", OTHER_USER)
        self.link("by-way-of", "to-directory/file", 0)
        before = content("roots")
        for output in ("to-file", "to-nothing", "to-directory/file", "by-way-of"):
            for verb in self.VERBS:
                with self.subTest(verb=verb, output=output):
                    self.assertIn("another user", self.run_tool(*verb, "-i", "in.data", "-o", output, status=1).stderr)
        self.assertIn("another user", self.run_tool("fix", "to-file", status=1).stderr)
        self.assertEqual(content("roots"), before)

    def test_roots_own_links_are_followed_and_stay(self):
        self.link("to-directory", self.home / "roots", 0)
        self.link("out.data", "to-directory/../roots/new", 0)
        self.run_tool("fix", "in.data", "-o", "out.data")
        self.assertEqual((Parsed("roots/new").ids(self.home / "app"), Path("out.data").is_symlink()), ([ID_A], True))

    def test_a_loop(self):
        self.link("loop", "loop", 0)
        self.assertIn("Too many levels", self.run_tool("fix", "in.data", "-o", "loop", status=1).stderr)


class Cache(sampled.TestCase):
    def large_program(self, name, size):
        with open(self.program(name, b""), "ab") as file:
            for _ in range(size):
                file.write(name.encode().ljust(1 << 20, b"."))
        support.settle()
        return self.home / name

    def test_copies_leave_room_for_the_repair(self):
        os.mkdir("disk")
        if subprocess.call(["unshare", "--mount", "mount", "-t", "tmpfs", "none", "disk"], stderr=subprocess.DEVNULL):
            self.skipTest("it needs a mount namespace")
        programs = [self.large_program(f"app{n}", 1) for n in range(10)]
        self.record(*((program, identity(program), 12000) for program in programs))
        script = 'mount -t tmpfs -o size=16m none disk && cp in.data disk && HOME=$PWD/disk "$@"; cp disk/in.data out.data'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *self.command("fix", "--cache", "disk/in.data")]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        self.assertRegex(said, r"\A.*Cannot add .* No space left on device\n\Z")
        written = Parsed("out.data")
        self.assertIn(sum(written.ids(program) != [None] for program in programs), range(1, 10))


class SampleTimes(support.TestCase):
    def test_shares_of_the_time_can_be_asked_for(self):
        app = self.program()
        for pipe in (False, True):
            r = Recording(pipe=pipe, features={21: bytes(16)})
            r.records = [r.mmap2(app, identity(app), when=500), *(r.sample(0x11000 + n, when=n * 1000) for n in range(1, 11))]
            r.write("in.data")
            self.fix()
            self.assertEqual(Parsed("out.data").features[21], r.pack("QQ", 1000, 10000))
            for perf in () if pipe else support.perfs():
                late = self.perf(perf, "script", "out.data", "-F", "ip", "--time", "50%/2").split()
                self.assertEqual(late, [f"{0x11000 + n:x}" for n in range(6, 11)])


support.main()
