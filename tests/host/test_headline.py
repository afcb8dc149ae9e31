# SPDX-License-Identifier: GPL-2.0-only
"""The headline and its causes. Real perf is the judge of what is named."""

import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

import perfdata as pd
import sampled
import support
from perfdata import KERNEL, NO_PID, USER, Recording
from support import ID_A, ID_B, identity

LIBRARY = "void leaf(void) { for (volatile long i = 0; i < 1000000; i++); }"
CALLER = """
#include <time.h>
void leaf(void);
void own(void) { for (volatile long i = 0; i < 1000000; i++); }
int main(void) { while (clock() < 150000) leaf(), own(); }
"""


def risks(result):
    return {Path(row["path"]).name: (row["risk"], row["samples"]) for row in result["at_risk"]}


class Headline(sampled.TestCase):
    def test_each_file_counts_by_its_samples(self):
        app, bare = self.program(), self.program("bare", b"")
        self.record((app, ID_A, 5), ("/gone", ID_B, 3), (bare, identity(bare), 2))
        result = self.report()
        self.assertEqual(result["names"], {"samples": 10, "kept": 0, "frames": 10, "frames_named": 0})
        self.assertEqual(risks(result), {"app": ("not-copied", 5), "gone": ("binary-gone", 3), "bare": ("no-id", 2)})

        self.assertRegex(self.run_tool("report", "in.data").stdout.decode(), "(?s)binary-gone +/gone.*no-id: .*wrong names")

        self.assertEqual(self.fix("--cache")["names"], {"samples": 10, "kept": 7, "frames": 10, "frames_named": 7})
        app.unlink()
        bare.unlink()
        text = self.run_tool("report", "out.data").stdout.decode()
        self.assertRegex(text, r"\A70.0% of the samples will keep their names \(7 of 10\)")
        self.assertEqual(self.functions("out.data"), ["[unknown]"] * 3 + ["spin_"] * 2 + ["spin_a0"] * 5)

    def test_fail_under(self):
        self.record((self.program(), ID_A, 3), ("/gone", ID_B, 1))
        self.fix("--cache")
        for limit, status in (("0", 0), ("75", 0), ("75%", 0), ("75.1", 1), ("100", 1), ("101", 2), ("nan", 2), ("", 2)):
            self.run_tool("report", "-i", "in.data", f"--fail-under={limit}", status=status)

    def test_samples_in_no_mapping_have_their_true_cause(self):
        r = Recording()
        kernel = r.mmap("[kernel.kallsyms]_text", 0xFFFFFFFF81000000, pid=NO_PID, misc=KERNEL)
        lost = r.record(pd.LOST, 0, r.pack("QQ", 100, 5) + r.trailer(7, 1500))
        for records, mode, risk, advice in (
            ([], USER, "no-mapping", "did not list"),
            ([lost], USER, "no-mapping", "larger -m"),
            ([lost], KERNEL, "no-permission", "CAP_SYSLOG"),
            ([kernel], KERNEL, "no-mapping", "load modules"),
            ([kernel], pd.GUEST_KERNEL, "no-mapping", "inside the guest"),
        ):
            r.records = [*records, r.sample(0x5000, misc=mode)]
            self.assertEqual(list(risks(self.report(r.write("in.data"))).values()), [(risk, 1)])
            text = self.run_tool("report", "in.data").stdout.decode()
            self.assertIn(advice, text)
            self.assertEqual("larger -m" in text, advice == "larger -m")

    def test_an_address_outside_all_functions_is_not_named(self):
        r = Recording()
        r.records = [r.mmap2(self.program(), ID_A), r.sample(0x10008)]
        r.write("in.data")
        self.assertEqual(risks(self.fix("--cache")), {"app": ("no-function", 1)})
        self.assertEqual(self.functions(), ["[unknown]"])

    def test_trust_path_is_not_advised_once_a_file_is_known_to_be_replaced(self):
        linked, replaced = self.program("linked"), self.program("replaced")
        files = [(path, identity(path), 1) for path in (linked, replaced)]
        self.record(files[0], name="one.data")
        self.record(*files, name="both.data")
        support.settle()
        os.link(linked, "link")
        self.program("next", ID_B).rename(replaced)
        self.assertIn(b"--trust-path", self.run_tool("report", "one.data").stdout)
        self.assertNotIn(b"--trust-path", self.run_tool("report", "both.data").stdout)

    def test_it_says_when_perf_lacks_names_that_are_held(self):
        pid = 2**31 - 4 * os.getpid()  # that no process has
        jit_map = Path(f"/tmp/perf-{pid}.map")
        jit_map.write_text("10000 40 compiled\n")
        self.addCleanup(jit_map.unlink, missing_ok=True)
        r = Recording()
        r.records = [r.mmap2("//anon", (0, 0, 0, 0), pid=pid), r.sample(0x10001, pid=pid)]
        r.write("in.data")
        self.assertEqual(risks(self.report()), {jit_map.name: ("jit-map", 1)})

        def check(name, is_told):
            text = self.run_tool("report", "--fail-under=100", "in.data").stdout
            self.assertEqual((self.functions(), b"where perf does not look" in text), ([name], is_told))

        self.run_tool("fix", "--cache", "in.data")
        check("compiled", False)
        jit_map.unlink()
        check("[unknown]", True)
        self.run_tool("fix", "--cache", "in.data")
        check("compiled", False)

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
                r.records += [r.mmap2("/srv/app", (8, 1, inode, 1), pid=inode), r.sample(0x10001 + sampled.hot_offset(ID_A), pid=inode)]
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


class RealPrograms(sampled.TestCase):
    def setUp(self):
        super().setUp()
        for source, options in ((LIBRARY, "-shared -fPIC -o libleaf.so"), (CALLER, f"-o app -L. -lleaf -Wl,-rpath,{self.home}")):
            subprocess.run(["cc", "-xc", "-", "-O0", "-Wl,--build-id", *options.split()], input=source, text=True, check=True)

    def run_perf(self, *options):
        command = ["record", "-qN", "--no-bpf-event", "--buildid-mmap", "-F", "999", "-e", "cpu-clock:u", "-o", "in.data"]
        subprocess.check_call([support.perfs()[0], *command, *options, "./app"])

    def assert_agrees(self, result):
        names = self.perf(support.perfs()[0], "script", "out.data", "-GF", "ip,sym").splitlines()
        named = sum("[unknown]" not in line for line in names)
        self.assertEqual(result["names"]["samples"], len(names))
        self.assertAlmostEqual(result["names"]["kept"], named, delta=2)
        return named / len(names)

    def test_a_stripped_program_and_its_cure(self):
        subprocess.check_call("objcopy --only-keep-debug app aside && strip app", shell=True)
        os.rename("aside", "app.debug")
        subprocess.check_call(["objcopy", "--add-gnu-debuglink=app.debug", "app"])
        os.rename("app.debug", "aside")
        self.run_perf()
        result = self.fix("--cache")
        self.assertLess(self.assert_agrees(result), 0.9)
        self.assertEqual(risks(result)["app"][0], "stripped")

        os.rename("aside", "app.debug")
        result = self.fix("--cache")
        for name in ("app", "app.debug", "libleaf.so"):
            os.unlink(name)
        self.assertGreater(self.assert_agrees(result), 0.95)

    def test_a_lost_caller_counts_and_a_stripped_one_does_not(self):
        subprocess.check_call(["strip", "app"])
        for mode in ("fp", "dwarf"):
            with self.subTest(mode):
                shutil.rmtree(".debug", ignore_errors=True)
                self.run_perf("--call-graph", mode)
                in_leaf = len(re.findall(" leaf$", self.perf(support.perfs()[0], "script", "in.data", "-GF", "ip,sym"), re.MULTILINE))
                os.rename("app", "aside")
                result = self.fix("--cache")
                os.rename("aside", "app")
                row = next(row for row in result["at_risk"] if row["path"].endswith("/app"))
                self.assertEqual(row["risk"], "binary-gone")
                self.assertGreaterEqual(row["as_caller"], in_leaf)
                self.assertLess(result["names"]["kept"], in_leaf / 2)

                names = self.fix("--cache")["names"]
                self.assertGreaterEqual(names["kept"], in_leaf)
                self.assertGreater(names["frames"], 2 * in_leaf)
                self.assertLess(names["frames_named"], names["frames"] - in_leaf)


support.main()
