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


class Bundle(sampled.TestCase):
    def unpack(self, *options, bundle="in.data.tar.zst"):
        result = json.loads(self.run_tool("archive", "--json", "-i", "in.data", *options).stdout)
        shutil.rmtree("profile", ignore_errors=True)
        os.mkdir("profile")
        subprocess.check_call(["tar", "-xf", bundle, "-C", "profile"])
        return result

    def bundled_functions(self):
        return self.functions("profile/perf.data", "--symfs", str(self.home / "profile"))

    def test_it_names_samples_with_nothing_else_at_hand(self):
        app, bare = self.program(), self.program("bare", b"")
        self.record((app, identity(app), 2), (bare, identity(bare), 1))
        before = content("in.data")
        for name in ("b.tar.zst", "b.tar.gz", "b.tar"):
            self.assertEqual(self.unpack("-o", name, bundle=name)["names"], {"samples": 3, "kept": 3})
        self.assertEqual([content(name)[:2] for name in ("b.tar.zst", "b.tar.gz", "b.tar")], [b"(\xb5", b"\x1f\x8b", b"pe"])
        self.program(build_id=ID_B)
        self.program("bare", ID_B)
        self.assertEqual(self.bundled_functions(), ["spin_", "spin_a0", "spin_a0"])
        self.assertEqual(content("in.data"), before)
        self.assertFalse(Path(".debug").exists())

    def test_fix_keeps_a_file_with_no_id_for_a_later_bundle(self):
        bare = self.program("bare", b"")
        self.record((bare, identity(bare), 1))
        self.fix("--cache")
        self.program("bare", ID_B)
        self.unpack()
        self.assertEqual(self.bundled_functions(), ["spin_"])

    def test_a_file_with_no_id_that_has_changed_is_left_out(self):
        bare = self.program("bare", b"")
        self.record((bare, identity(bare), 1))
        support.settle()
        self.program("bare", b"")
        self.assertEqual(risks(self.unpack()), {"bare": ("id-unknown", 1)})
        self.assertEqual(os.listdir("profile"), ["perf.data"])

    def test_separate_debug_files(self):
        app = self.program()
        subprocess.check_call(["objcopy", "--only-keep-debug", app, "app.dbg"])
        subprocess.check_call(["objcopy", "--strip-all", "--add-gnu-debuglink=app.dbg", app])
        self.record((app, ID_A, 1))
        self.assertEqual(self.unpack()["debug_files"], 1)
        self.program("app.dbg", ID_B)
        self.assertEqual(self.bundled_functions(), ["spin_a0"])
        self.assertEqual(self.unpack()["debug_files"], 0)

    def test_no_path_leads_out(self):
        os.makedirs("a/b/c")
        climb = "/.." * 30
        names = (f"{climb}{self.home}/0", f"{self.home}/a/b/c/../../../1", f"/.{self.home}/2", f"{self.home}/\n\udcff3")
        ids = [bytes([n + 1]) * 20 for n in range(len(names))]
        for name, build_id in zip(names, ids, strict=True):
            self.program(Path(name).name, build_id)
        bare = self.program("bare", b"")
        self.record(*((name, i, 1) for name, i in zip(names, ids, strict=True)), (f"{climb}{bare}", identity(bare), 1))
        before = set(os.listdir())

        self.assertEqual(self.unpack()["names"], {"samples": 5, "kept": 4})
        members = subprocess.check_output(["tar", "-tPf", "in.data.tar.zst"]).splitlines()
        self.assertEqual([m for m in members if not m.startswith(b".debug/") or b".." in m], [b"perf.data"])
        self.assertEqual(self.fix("--cache")["cached"], 4)
        self.assertEqual(set(os.listdir()) - before, {".debug", "in.data.tar.zst", "out.data", "profile"})
        for top in (self.home / ".debug", self.home / "profile/.debug"):
            self.assertEqual([link.resolve().is_relative_to(top) for link in top.glob(".build-id/*/*")], [True] * 4)

    def test_only_programs_and_real_jit_maps_are_taken(self):
        secret, pid = self.home / "secret", 2**31 - os.getpid()
        secret.write_text("1000 10 looks_like_a_map\n")
        jit_map = Path(f"/tmp/perf-{pid}.map")
        jit_map.symlink_to(secret)
        self.addCleanup(jit_map.unlink)
        support.settle()
        r = Recording()
        r.records = [r.mmap2(secret, identity(secret)), r.mmap2("//anon", (0, 0, 0, 0), pid=pid)]
        r.records += [r.sample(0x10000), r.sample(0x10000, pid=pid)]
        r.write("in.data")
        self.assertEqual(self.unpack("--trust-path")["names"]["kept"], 0)
        self.assertEqual(os.listdir("profile"), ["perf.data"])

        jit_map.unlink()
        jit_map.write_text("10000 10 compiled\n")
        self.assertIn("cp tmp/perf-*.map /tmp/", self.unpack()["commands"])
        self.assertEqual(content(f"profile{jit_map}"), content(jit_map))

    def test_a_failure_leaves_nothing(self):
        self.record((self.program(), ID_A, 1))
        before = content(".")
        self.assertIn("the recording itself", self.run_tool("archive", "in.data", "-o", "in.data", status=1).stderr)

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        self.assertIn("Cannot write b.tar", self.run_tool("archive", "in.data", "-o", "b.tar", status=1, preexec_fn=limit).stderr)
        self.assertEqual(content("."), before)

    def test_standard_input_and_output(self):
        self.record((self.program(), ID_A, 1))
        bundle = self.run_tool("archive", "-i", "-", "-o", "-", input=content("in.data")).stdout
        self.assertIn(b"perf.data\n", subprocess.check_output(["tar", "--zstd", "-t"], input=bundle))

    def test_its_libraries_are_not_loaded_at_the_start(self):
        needed = subprocess.check_output(["readelf", "-d", support.BUILDIDCTL], text=True)
        self.assertNotRegex(needed, "libarchive|libdebuginfod")


support.main()
