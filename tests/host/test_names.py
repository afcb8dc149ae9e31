# SPDX-License-Identifier: GPL-2.0-only
"""The headline, perf's cache and bundles, on made recordings. Real perf and tar are the judges."""

import json
import os
import resource
import shutil
import subprocess
import unittest
from pathlib import Path

import sampled
import support
from perfdata import KERNEL, NO_PID, USER, Recording
from support import ID_A, ID_B, content, identity


def risks(result):
    return {Path(row["path"]).name: (row["risk"], row["samples"]) for row in result["at_risk"]}


class Headline(sampled.TestCase):
    def test_each_file_counts_by_its_samples(self):
        app, bare = self.program(), self.program("bare", b"")
        self.record((app, ID_A, 5), ("/gone", ID_B, 3), (bare, identity(bare), 2))
        result = self.report()
        self.assertEqual(result["names"], {"samples": 10, "kept": 0})
        self.assertEqual(risks(result), {"app": ("not-copied", 5), "gone": ("binary-gone", 3), "bare": ("no-id", 2)})

        self.assertEqual(self.fix("--cache")["names"], {"samples": 10, "kept": 5})
        app.unlink()
        text = self.run_tool("report", "in.data").stdout.decode()
        self.assertRegex(text, r"\A50.0% of the samples will keep their names \(5 of 10\)")
        self.assertRegex(text, "(?s)binary-gone +/gone.*no-id: .*wrong names")
        self.assertEqual(self.functions().count("spin_a0"), 5)

    def test_fail_under(self):
        self.record((self.program(), ID_A, 3), ("/gone", ID_B, 1))
        self.fix("--cache")
        for limit, status in (("0", 0), ("75", 0), ("75%", 0), ("75.1", 1), ("100", 1), ("101", 2), ("nan", 2), ("", 2)):
            self.run_tool("report", "-i", "in.data", f"--fail-under={limit}", status=status)

    def test_samples_in_no_mapping_are_not_kept(self):
        r = Recording()
        r.records = [r.sample(0x5000), r.sample(0xFFFFFFFF81000000, misc=KERNEL)]
        self.assertEqual(risks(self.report(r.write("in.data"))), {"[unknown]": ("no-mapping", 2)})

    def test_perfs_hard_link_is_replaced_by_a_copy(self):
        app = self.program()
        self.record((app, ID_A, 1))
        subprocess.check_call([support.perfs()[0], "buildid-cache", "--add", app])
        self.assertEqual(risks(self.report()), {"app": ("hard-link", 1)})
        self.fix("--cache")
        self.program(build_id=ID_B)
        self.assertEqual((self.report()["names"]["kept"], self.functions()), (1, ["spin_a0"]))

    def test_a_cached_file_with_another_id_does_not_count(self):
        app = self.program()
        self.record((app, ID_A, 1))
        subprocess.check_call([support.perfs()[0], "buildid-cache", "--add", app])
        self.program(build_id=ID_B)
        self.assertEqual(risks(self.report()), {"app": ("binary-gone", 1)})

    def test_perfs_table_is_not_believed_for_a_path_with_two_versions(self):
        app = self.program()
        for inodes, kept in (((1,), 1), ((1, 2), 0)):
            r = Recording()
            for inode in inodes:
                r.records += [r.mmap2("/srv/app", (8, 1, inode, 1), pid=inode), r.sample(0x10000, pid=inode)]
            r.table(("/srv/app", ID_A, USER, NO_PID))
            self.record((app, ID_A, 1), name="other.data")
            self.fix("--cache", source="other.data")
            self.assertEqual(self.report(r.write("in.data"))["names"]["kept"], kept)

    @unittest.skipUnless(os.geteuid() == 0, "it needs to become another user")
    def test_a_file_that_the_user_may_not_read(self):
        app = self.program()
        self.record((app, ID_A, 1))
        app.chmod(0o700)
        self.home.chmod(0o755)
        command = [shutil.copy(support.BUILDIDCTL, self.home), *self.command("report", "--json", "in.data")[1:]]
        self.assertEqual(risks(json.loads(subprocess.check_output(command, user=65534))), {"app": ("no-permission", 1)})

    def test_several_recordings(self):
        app = self.program()
        for name in "ac":
            self.record((app, identity(app), 1), name=name)
        result = self.run_tool("fix", "--json", "a", "b", "c", status=1)
        self.assertIn("Cannot open b", result.stderr)
        fixed = [json.loads(line) for line in result.stdout.splitlines()]
        self.assertEqual([(row["path"], row["fixed"]) for row in fixed], [("a", 1), ("c", 1)])
        self.assertRegex(self.run_tool("report", "a", "c").stdout.decode(), "(?s)==> a <==.*==> c <==")
        self.run_tool("fix", "-o", "out", "a", "c", status=2)


support.main()
