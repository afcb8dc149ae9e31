# SPDX-License-Identifier: GPL-2.0-only
"""Files that stock perf cannot tell by their IDs. It is the judge: each name must be right or absent."""

import hashlib
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import sampled
import support
from perfdata import NO_PID, USER, Parsed, Recording
from support import ID_A, ID_B, content, identity

UNKNOWN = "[unknown]"


def content_id(path):
    return hashlib.blake2b(content(path), digest_size=32).digest()[:16] + bytes.fromhex("c017e171")


def no_room_for_programs():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))


class TestCase(sampled.TestCase):
    def renamed(self, name, function, build_id=b""):
        """The same code at the same place under another name, so that taking one for the other shows."""
        Path(name).unlink(missing_ok=True)
        rename = f"spin_{build_id[:1].hex()}={function}"
        subprocess.check_call(["objcopy", "--redefine-sym", rename, support.compiled(build_id), name])
        support.settle()
        return self.home / name

    def deploy(self, name="app"):
        self.renamed("next", "never_ran").rename(name)

    def functions_elsewhere(self):
        """With nothing but a bundle."""
        self.unpack()
        shutil.rmtree(".debug", ignore_errors=True)
        return self.bundled_functions()


class IdOfZeros(TestCase):
    """Some builds leave the linker's placeholder as it is."""

    def setUp(self):
        super().setUp()
        self.record((self.renamed("app", "ran", bytes(20)), bytes(20), 2))

    def test_its_names_outlive_a_deploy(self):
        self.fix("--cache")
        self.deploy()
        self.assertEqual(self.functions("out.data"), ["ran"] * 2)

    def test_a_lost_file_gets_no_names_from_its_successor(self):
        self.deploy()
        self.fix("--cache")
        self.assertEqual(self.functions("out.data"), [UNKNOWN] * 2)


class MistakenPath(TestCase):
    def test_a_program_whose_path_begins_like_that_of_a_map(self):
        directory = self.enterContext(tempfile.TemporaryDirectory(prefix="perf-1", dir="/tmp"))
        for build_id in (ID_A, b""):
            with self.subTest(build_id):
                app = self.renamed(f"{directory}/app", "ran", build_id)
                self.record((app, build_id or identity(app), 2))
                self.assertEqual(self.functions(), [UNKNOWN] * 2)
                self.fix("--cache")
                self.renamed(app, "never_ran")
                self.assertEqual(self.functions("out.data"), ["ran"] * 2)
                self.assertEqual(self.report("out.data")["names"]["kept"], 2)


class NoId(TestCase):
    def setUp(self):
        super().setUp()
        self.app = self.renamed("app", "ran")
        self.record((self.app, identity(self.app), 2))

    def test_its_names_outlive_a_deploy(self):
        expected, (_, _, inode, generation) = content_id(self.app), identity(self.app)
        result = self.fix("--cache")
        self.assertEqual([(row["origin"], row["reason"]) for row in result["repaired"]], [("content", "no-id")])
        self.deploy()
        self.assertEqual(self.functions("in.data"), ["never_ran"] * 2)
        self.assertEqual(self.functions("out.data"), ["ran"] * 2)

        written = Parsed("out.data")
        self.assertEqual((written.ids(self.app), written.table), ([expected], [(str(self.app), expected, USER, NO_PID)]))
        self.assertRegex(written.stats[f"content.{expected.hex()}"], rf"^\d+:{inode}:{generation}$")
        marks = [{"path": str(self.app), "build_id": expected.hex(), "replaces": None}]
        self.assertEqual((result["content_ids"], self.report("out.data")["content_ids"]), (marks, marks))
        self.assertIn("content ID", self.run_tool("report", "out.data").stdout.decode())

    def test_none_is_written_while_the_cache_lacks_the_file(self):
        self.fix()
        self.assertEqual(Parsed("out.data").ids(self.app), [None])
        self.run_tool("fix", "--cache", "in.data", status=1, preexec_fn=no_room_for_programs)
        self.assertEqual((Parsed("in.data").ids(self.app), self.functions()), ([None], ["ran"] * 2))

    def test_an_empty_cache_gets_the_file_again_by_its_content(self):
        self.fix("--cache")
        shutil.rmtree(".debug")
        os.rename("app", "saved")
        self.deploy()
        self.assertEqual(self.fix("--cache", source="out.data")["names"]["kept"], 0)
        self.assertEqual(self.functions("out.data"), [UNKNOWN] * 2)

        shutil.copy("saved", "app")
        before = content("out.data")
        self.assertEqual(self.fix("--cache", source="out.data")["names"]["kept"], 2)
        self.deploy()
        self.assertEqual((self.functions("out.data"), content("out.data")), (["ran"] * 2, before))

    def test_its_debug_file_comes_along(self):
        subprocess.check_call(["objcopy", "--only-keep-debug", "app", "app.debug"])
        subprocess.check_call(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app"])
        support.settle()
        self.record((self.app, identity(self.app), 1))
        self.fix("--cache", target="in.data")
        os.unlink("app.debug")
        self.deploy()
        self.assertEqual((self.functions(), self.functions_elsewhere()), (["ran"], ["ran"]))


class Lost(TestCase):
    def setUp(self):
        super().setUp()
        self.app = self.renamed("app", "ran")
        self.record((self.app, identity(self.app), 1))
        support.settle()

    def assert_nameless(self):
        self.assertEqual(self.fix("--cache")["names"]["kept"], 0)
        self.assertEqual(self.functions("out.data"), [UNKNOWN])
        self.assertEqual(Parsed("out.data").ids(f"/[gone]{self.app}"), [None])

    def test_replaced(self):
        self.deploy()
        self.assertEqual(self.functions(), ["never_ran"])
        self.assert_nameless()
        for recording in ("in.data", "out.data"):
            self.assertNotIn("--trust-path", self.run_tool("report", recording).stdout.decode())

    def test_overwritten(self):
        shutil.copy(self.renamed("next", "never_ran"), "app")
        self.assert_nameless()
        self.assertNotIn("--trust-path", self.run_tool("report", "in.data").stdout.decode())

    def test_overwritten_with_an_old_mtime(self):
        shutil.copy(self.renamed("next", "never_ran"), "app")
        os.utime("app", (1, 1))
        self.assert_nameless()

    def test_removed_and_deployed_later(self):
        self.app.unlink()
        self.fix("--cache")
        self.deploy()
        self.assertEqual(self.functions("out.data"), [UNKNOWN])

    def test_a_later_repair_gives_the_path_back(self):
        saved = Path(f"saved{self.app}")
        saved.parent.mkdir(parents=True)
        shutil.copy("app", saved)
        self.deploy()
        self.assert_nameless()
        self.fix("--cache", "--symfs", "saved", source="out.data")
        self.assertEqual((Parsed("out.data").ids(self.app), self.functions("out.data")), ([content_id(saved)], ["ran"]))

    def test_a_plain_fix_leaves_it(self):
        self.deploy()
        self.fix()
        self.assertEqual(content("out.data"), content("in.data"))

    def test_it_does_not_get_the_names_of_a_version_that_is_kept(self):
        lost = identity(self.app)
        self.renamed("next", "second").rename("app")
        support.settle()
        self.record((self.app, lost, 1), (self.app, identity(self.app), 2))
        self.fix("--cache")
        self.assertEqual(self.functions("out.data"), [UNKNOWN, "second", "second"])

    def test_nor_those_of_a_version_that_has_the_row_in_the_table(self):
        first = self.renamed("app", "first", ID_A)
        self.record((first, ID_A, 1))
        self.fix("--cache")
        self.renamed("next", "second").rename("app")
        r = Recording()
        for pid, what, build_id in ((4000001, ID_A, ID_A), (4000002, identity(self.app), b"")):
            r.records += [r.mmap2(self.app, what, pid=pid), r.sample(sampled.START + sampled.hot_offset(build_id) + 1, pid=pid)]
        r.table((str(self.app), ID_A, USER, NO_PID))
        r.write("in.data")
        support.settle()
        # The file may still be the one that ran, but nothing shows it.
        os.link("app", "link")
        self.fix("--cache")
        self.assertEqual(self.functions("out.data"), [UNKNOWN, "first"])


class UnusableId(TestCase):
    def sample(self, *files, name="in.data"):
        """Each is (path, what its record has, the ID that it was linked with)."""
        r = Recording()
        for pid, (path, what, build_id) in enumerate(files, 4000001):
            r.records += [r.mmap2(path, what, pid=pid), r.sample(sampled.START + sampled.hot_offset(build_id) + 1, pid=pid)]
        return r.write(name)

    def test_lengths_that_perf_cannot_read(self):
        for length in (1, 6, 32):
            with self.subTest(length):
                build_id = bytes([length]) * length
                app = self.renamed(f"app{length}", "ran", build_id)
                self.sample((app, build_id if length <= 20 else identity(app), build_id))
                self.assertEqual(self.fix("--cache")["names"]["kept"], 1)
                app.unlink()
                self.assertEqual(self.functions("out.data"), ["ran"])

    def test_two_programs_in_one_recording(self):
        self.sample(*((self.renamed(name, name, ID_A), ID_A, ID_A) for name in ("one", "two")))
        (mark,) = self.fix("--cache")["content_ids"]
        self.assertEqual((mark["build_id"], mark["replaces"]), (content_id(mark["path"]).hex(), ID_A.hex()))
        self.assertEqual(self.functions("out.data"), ["one", "two"])
        self.assertEqual(self.functions_elsewhere(), ["one", "two"])

    def test_two_programs_in_two_recordings(self):
        for name in ("one", "two"):
            self.sample((self.renamed("app", name, ID_A), ID_A, ID_A))
            self.fix("--cache", target=name)
        os.unlink("app")
        self.assertEqual([self.functions(name) for name in ("one", "two")], [["one"], ["two"]])
        self.assertEqual(Parsed("one").ids(self.home / "app"), [ID_A])

    def test_a_rival_that_cannot_be_stored_has_no_names(self):
        self.sample((self.renamed("app", "one", ID_A), ID_A, ID_A))
        self.fix("--cache")
        self.sample((self.renamed("app", "two", ID_A), ID_A, ID_A))
        self.run_tool("fix", "--cache", "in.data", status=1, preexec_fn=no_room_for_programs)
        self.assertEqual(self.functions(), [UNKNOWN])
        self.fix("--cache")
        self.assertEqual(self.functions(), ["two"])

    def test_twins_keep_their_id(self):
        app = self.program()
        subprocess.check_call(["strip", app, "-o", "stripped"])
        support.settle()
        self.sample((self.home / "stripped", ID_A, ID_A), (app, ID_A, ID_A))
        self.assertEqual(self.fix("--cache")["content_ids"], [])
        self.assertEqual(self.functions("out.data"), ["spin_a0"] * 2)

    def test_one_path_with_and_without_an_id(self):
        self.sample((self.renamed("app", "first", ID_B), ID_B, ID_B))
        self.fix("--cache")
        app = self.renamed("app", "second")
        self.sample((app, ID_B, ID_B), (app, identity(app), b""))
        self.fix("--cache", target="in.data")
        app.unlink()
        self.assertEqual((self.functions(), self.functions_elsewhere()), (["first", "second"],) * 2)


class SymbolFile(TestCase):
    def test_a_debug_file_that_turns_up_takes_its_place(self):
        app = self.program()
        subprocess.check_call(["objcopy", "--only-keep-debug", app, "full"])
        subprocess.check_call(["objcopy", "--only-keep-debug", "--strip-symbol=main", app, "mini"])
        subprocess.check_call(["xz", "mini"])
        subprocess.check_call(["objcopy", "--add-gnu-debuglink=full", "--add-section=.gnu_debugdata=mini.xz", "-S", app])
        os.rename("full", "later")
        support.settle()
        self.record((app, ID_A, 1))
        entry = Path(f".debug/.build-id/{ID_A.hex()[:2]}/{ID_A.hex()[2:]}/debug")

        self.fix("--cache")
        self.assertIn(".buildidctl.symbols", subprocess.check_output(["readelf", "-SW", entry], text=True))
        os.rename("app", "aside")
        self.assertEqual(self.functions(), ["spin_a0"])

        os.rename("aside", "app")
        os.rename("later", "full")
        self.assertEqual(self.fix("--cache")["names"]["kept"], 1)
        self.assertTrue(content(entry) == content("full"))


support.main()
