# SPDX-License-Identifier: GPL-2.0-only
"""What `fix --cache` leaves in perf's cache, through damage, rivals, full disks and other users."""

import hashlib
import json
import os
import random
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

import sampled
import support
from support import ID_A, ID_B, content, identity

ALICE, BOB = 61001, 61002
as_root = unittest.skipUnless(os.geteuid() == 0, "it needs to be root")


def entry(build_id=ID_A, name="elf"):
    return Path(".debug/.build-id", build_id.hex()[:2], build_id.hex()[2:], name)


def stored():
    return sorted(path.name for path in Path(".debug/[content]").iterdir() if path.name != "lock")


def hash_of(path):
    return hashlib.blake2b(content(path), digest_size=32).hexdigest()


class TestCase(sampled.TestCase):
    def keep(self, *files, name="in.data", **options):
        self.record(*((path, build_id, 1) for path, build_id in files), name=name)
        return json.loads(self.run_tool("fix", "--cache", "--json", name, **options).stdout)


class Entries(TestCase):
    def test_each_content_is_there_once_under_its_hash(self):
        self.keep((self.program(), ID_A), (self.program("same"), ID_A))
        self.assertEqual(stored(), [hash_of("app")])
        self.assertTrue(entry().samefile(Path(".debug/[content]", hash_of("app"))))
        self.assertEqual(os.stat("app").st_nlink, 1)
        for perf in support.perfs():
            self.assertIn(ID_A.hex(), subprocess.check_output([perf, "buildid-cache", "--list"], text=True))

    def test_what_record_captured_gives_way_to_the_copy_with_the_note(self):
        bare = self.program("bare", b"")
        os.environ["PATH"] = f"{Path(support.perfs()[0]).parent}:{os.environ['PATH']}"
        for name, options in (("early.data", ["--no-fix"]), ("first.data", []), ("second.data", [])):
            self.run_tool("record", "-o", name, *options, "--", "-q", "--no-bpf-event", "-e", "cpu-clock:u", bare, 100)
        body = content(bare)[64:]
        self.assertEqual(sum(body in content(f".debug/[content]/{name}") for name in stored()), 1)
        bare.unlink()
        self.run_tool("fix", "--cache", "early.data")
        for name in ("early.data", "first.data", "second.data"):
            self.assertIn("spin_", self.functions(name))

    def test_a_damaged_copy_is_not_trusted_and_is_replaced(self):
        app = self.program()
        whole = content(app)
        for damaged in (whole[:4096], b"", whole.replace(b"spin_a0", b"spun_a0")):
            self.keep((app, ID_A))
            entry().write_bytes(damaged)
            self.assertEqual(self.report()["names"]["kept"], 0)
            self.keep((app, ID_A))
            self.assertEqual((content(entry()), stored()), (whole, [hash_of(app)]))

    def test_damage_that_keeps_the_time_is_mended_too(self):
        self.keep((self.program(), ID_A))
        before = entry().stat()
        entry().write_bytes(content("app").replace(b"spin_a0", b"spun_a0"))
        os.utime(entry(), ns=(before.st_atime_ns, before.st_mtime_ns))
        self.keep((self.home / "app", ID_A))
        self.assertEqual(self.functions(), ["spin_a0"])

    def test_a_damaged_copy_that_cannot_be_replaced_gives_perf_no_names(self):
        self.keep((self.program(), ID_A))
        os.unlink("app")
        entry().write_bytes(content(entry()).replace(b"spin_a0", b"spun_a0"))
        self.assertEqual(self.keep((self.home / "app", ID_A))["names"]["kept"], 0)
        self.assertEqual(self.functions(), ["[unknown]"])

    def test_a_cut_copy_of_an_earlier_release_is_replaced(self):
        self.keep((self.program(), ID_A))
        shutil.rmtree(".debug/[content]")
        entry(name="elf.hash").unlink()
        os.truncate(entry(), 4096)
        self.keep((self.home / "app", ID_A))
        self.assertEqual(content(entry()), content("app"))

    def test_the_richer_twin_wins_in_either_order(self):
        full, stripped = self.program(), self.home / "stripped"
        subprocess.check_call(["strip", "-o", stripped, full])
        support.settle()
        for order in ((stripped, full), (full, stripped)):
            shutil.rmtree(".debug", ignore_errors=True)
            for path in order:
                self.keep((path, ID_A))
            self.assertEqual(content(entry()), content(full))
            self.assertEqual(self.perf_ids(support.perfs()[0], "in.data", order[1]), [ID_A])

    def test_a_rival_does_not_take_the_entry(self):
        first, renamed, patched = self.program(), self.home / "renamed", self.home / "patched"
        subprocess.check_call(["objcopy", "--redefine-sym", "spin_a0=renamed", first, renamed])
        patched.write_bytes(support.patched(content(first), sampled.hot_offset(ID_A) + 8, "I", 0x12345678))
        support.settle()
        for path in (first, renamed, patched):
            self.keep((path, ID_A), name=f"{path.name}.data")
        self.assertEqual(content(entry()), content(first))
        for path in (first, renamed, patched):
            path.unlink()
        self.assertEqual([self.functions(f"{name}.data") for name in ("app", "renamed")], [["spin_a0"], ["renamed"]])
        self.assertNotEqual(self.perf_ids(support.perfs()[0], "patched.data", patched), [ID_A])

    def test_the_note_of_a_content_id_is_one_that_readelf_reads(self):
        bare = self.program("bare", b"")
        headless = self.home / "headless"
        headless.write_bytes(support.patched(support.patched(content(bare), 40, "Q", 0), 60, "HH", 0, 0))
        support.settle()
        for path in (bare, headless):
            self.keep((path, identity(path)))
            (given,) = self.perf_ids(support.perfs()[0], "in.data", path)
            result = subprocess.run(["readelf", "-nSW", entry(given)], capture_output=True, text=True, check=True)
            self.assertEqual(re.findall(r"Build ID: (\w+)", result.stdout), [given.hex()])
            self.assertTrue(path == headless or not result.stderr, result.stderr)
            self.assertEqual(content(entry(given))[64 : path.stat().st_size], content(path)[64:])

    def test_what_an_earlier_release_kept_for_no_id_is_read(self):
        self.record(("/srv/bare", (8, 1, 77, 5), 1))
        kept = Path(".debug/[no-id]/1000-2000/800001-77-5-1000")
        kept.parent.mkdir(parents=True)
        shutil.copy(support.compiled(b""), kept)
        self.unpack()
        self.assertEqual(self.bundled_functions(), ["spin_"])

    def test_programs_with_damaged_headers_spoil_no_other(self):
        chance, files = random.Random(1), [(self.program(), ID_A)]
        for number in range(200):
            build_id = ID_A if number % 2 else b""
            data = bytearray(content(support.compiled(build_id)))
            (sections,) = struct.unpack_from("Q", data, 40)
            for _ in range(6):
                data[chance.choice((chance.randrange(16, 700), chance.randrange(sections, len(data))))] = chance.choice((0, 1, 127, 255))
            path = self.home / str(number)
            path.write_bytes(data)
            files.append((path, build_id or identity(path)))
        support.settle()
        self.keep(files[0], name="first.data")
        self.record(*((path, what, 1) for path, what in files))
        self.run_tool("fix", "--cache", "in.data")
        self.assertEqual(self.functions("first.data"), ["spin_a0"])

    def test_an_entry_that_cannot_be_a_hard_link_is_a_copy(self):
        other = self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm"))
        os.mkdir(".debug")
        os.symlink(other, ".debug/[content]")
        self.assertEqual(self.keep((self.program(), ID_A))["names"]["kept"], 1)
        os.unlink("app")
        self.assertEqual((entry().stat().st_nlink, self.functions()), (1, ["spin_a0"]))

    def test_a_sparse_file_stays_sparse(self):
        os.truncate(self.program(), 64 << 20)
        self.keep((self.home / "app", ID_A))
        self.assertEqual(entry().stat().st_size, 64 << 20)
        self.assertLess(entry().stat().st_blocks * 512, 1 << 20)

    def test_runs_in_parallel_all_succeed(self):
        first, renamed = self.program(), self.home / "renamed"
        subprocess.check_call(["objcopy", "--redefine-sym", "spin_a0=renamed", first, renamed])
        other = self.program("other", ID_B)
        for _ in range(5):
            shutil.rmtree(".debug", ignore_errors=True)
            names = [self.record((path, ID_A, 1), (other, ID_B, 1), name=f"{i}.data") for i, path in enumerate((first, renamed) * 2)]
            runs = [subprocess.Popen(self.command("fix", "--cache", name), stdout=subprocess.DEVNULL) for name in names]
            self.assertEqual([run.wait() for run in runs], [0] * 4)
            self.assertEqual([self.report(name)["names"]["kept"] for name in names], [2] * 4)
        first.unlink()
        renamed.unlink()
        self.assertEqual([self.functions(name) for name in names], [["spin_10", "spin_a0"], ["renamed", "spin_10"]] * 2)

    @as_root
    def test_no_copy_takes_the_last_room(self):
        os.mkdir(".debug")
        if subprocess.call(["unshare", "-m", "mount", "-t", "tmpfs", "tmpfs", ".debug"]):
            self.skipTest("mounting is not allowed here")
        with open(self.program(), "ab") as file:
            file.write(os.urandom(3900 << 10))
        self.record((self.home / "app", ID_A, 2), (self.program("small", ID_B), ID_B, 1))
        script = 'mount -t tmpfs -o size=4m tmpfs .debug && "$@"; du -sk .debug'
        command = ["unshare", "-m", "sh", "-c", script, "sh", *self.command("fix", "--cache", "--json", "in.data")]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        summary, used = result.stdout.splitlines()
        self.assertEqual(json.loads(summary)["names"]["kept"], 1)
        self.assertLess(int(used.split()[0]), 100)
        self.assertIn("No space left", result.stderr)


@as_root
class OtherUsers(TestCase):
    """Root works with Alice's home."""

    def setUp(self):
        super().setUp()
        self.home.chmod(0o755)
        os.chown(self.home, ALICE, ALICE)
        self.tool = shutil.copy(support.BUILDIDCTL, self.home)

    def command(self, *arguments):
        return [self.tool, *super().command(*arguments)[1:]]

    def readable(self, path, user):
        return subprocess.call(["test", "-r", path], user=user, group=user, extra_groups=[]) == 0

    def test_a_copy_is_no_more_readable_than_its_original(self):
        os.mkdir("private", 0o700)
        closed = self.program("closed", bytes([1]) * 20)
        closed.chmod(0o750)
        self.keep((self.program(), ID_A), (self.program("private/app", ID_B), ID_B), (closed, bytes([1]) * 20))
        for user in (ALICE, BOB):
            self.assertEqual([self.readable(entry(i), user) for i in (ID_A, ID_B, bytes([1]) * 20)], [True, False, False])

    def test_the_owner_can_go_on_using_the_cache(self):
        os.mkdir("hers", 0o700)
        private = self.program("hers/app", ID_B)
        os.chown("hers", ALICE, ALICE)
        self.keep((self.program(), ID_A), (private, ID_B), name="root.data")
        new = self.program("new", bytes([0xA0]) * 20)
        os.chown(self.record((self.home / "app", ID_A, 1), (private, ID_B, 1), (new, bytes([0xA0]) * 20, 1)), ALICE, ALICE)
        result = self.run_tool("fix", "--cache", "--json", "in.data", user=ALICE, group=ALICE, extra_groups=[])
        self.assertEqual(json.loads(result.stdout)["names"]["kept"], 3)
        self.assertTrue(self.readable(entry(ID_B), ALICE))

    def test_root_follows_none_of_her_links(self):
        app = self.program()
        os.mkdir("roots")
        for link in (".debug", ".debug/[content]", ".debug/.build-id", ".debug/var", entry().parent):
            Path(link).parent.mkdir(parents=True, exist_ok=True)
            os.symlink(self.home / "roots", link)
            os.lchown(link, ALICE, ALICE)
            self.record((app, ID_A, 1))
            self.run_tool("fix", "--cache", "in.data", status=None)
            self.assertEqual(os.listdir("roots"), [], link)
            subprocess.check_call(["rm", "-r", ".debug"])

    def test_her_link_to_her_own_directory_is_followed(self):
        os.mkdir("elsewhere")
        os.symlink("elsewhere", ".debug")
        for path in ("elsewhere", ".debug"):
            os.lchown(path, ALICE, ALICE)
        self.assertEqual(self.keep((self.program(), ID_A))["names"]["kept"], 1)


support.main()
