# SPDX-License-Identifier: GPL-2.0-only
"""Writing and reading bundles. Real perf and tar are the judges."""

import io
import json
import os
import re
import resource
import shutil
import struct
import subprocess
import tarfile
import unittest
from pathlib import Path

import sampled
import support
from perfdata import COMPRESSED, F_ARCH, IP, PERIOD, SAMPLE, TID, TIME, USER, Parsed, Recording
from support import ID_A, ID_B, content, identity

REGS_USER, STACK_USER = 1 << 12, 1 << 13
THREAD_MAP = 73
SERVICE = """
#include <stdio.h>
#include <time.h>
__attribute__((noinline)) static void spin(char *data) { for (int i = 0; i < 1000000; i++) __asm__("" :: "r"(data) : "memory"); }
__attribute__((noinline)) static void serve(int size)
{
    char request[size];
    sprintf(request, "password-%d", size);
    while (clock() < 400000) {
        spin(request);
        for (int i = 0; i < 20000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &(struct timespec){});
    }
}
int main(int argc, char **argv) { serve(argc + 99); return 0; }
"""


def counts(result):
    return result["names"]["kept"], result["names"]["samples"]


class Writing(sampled.TestCase):
    def test_it_names_samples_with_nothing_else_at_hand(self):
        app, bare = self.program(), self.program("bare", b"")
        self.record((app, identity(app), 2), (bare, identity(bare), 1))
        before = content("in.data")
        for name, magic in (("b.tar.zst", b"(\xb5"), ("b.tar.gz", b"\x1f\x8b"), ("b.tar", b"manifest.json")):
            result = self.unpack("-o", name, bundle=name)
            self.assertEqual((counts(result), result["binaries"], content(name)[: len(magic)]), ((3, 3), 2, magic))
        self.program(build_id=ID_B)
        self.program("bare", ID_B)
        self.assertEqual(self.bundled_functions(), ["spin_", "spin_a0", "spin_a0"])
        self.assertEqual(content("in.data"), before)
        self.assertFalse(Path(".debug").exists())
        self.assertEqual(os.stat("b.tar").st_mode & 0o777, 0o600)

    def test_a_file_with_no_id_that_has_changed_is_left_out(self):
        bare = self.program("bare", b"")
        self.record((bare, identity(bare), 1))
        support.settle()
        self.program("bare", b"")
        self.assertEqual(counts(self.unpack()), (0, 1))
        self.assertEqual(sorted(os.listdir("profile")), ["manifest.json", "perf.data"])

    def test_several_recordings_share_their_files(self):
        app, other = self.program(), self.program("other", ID_B)
        os.mkdir("later")
        self.record((app, ID_A, 2))
        self.record((app, ID_A, 1), (other, ID_B, 1), name="later/in.data")
        result = self.unpack("-i", "later/in.data", "-o", "b.tar", bundle="b.tar")
        self.assertEqual((counts(result), result["binaries"]), ((4, 4), 2))
        self.assertEqual([(row["name"], counts(row)) for row in result["recordings"]], [("in.data", (2, 2)), ("2-in.data", (2, 2))])
        self.assertEqual(content("b.tar").count(b"\x7fELF"), 2)
        app.unlink()
        other.unlink()
        self.assertEqual(self.bundled_functions("in.data"), ["spin_a0"] * 2)
        self.assertEqual(self.bundled_functions("2-in.data"), ["spin_10", "spin_a0"])
        rows = self.run_tool("report", "--json", "b.tar").stdout.splitlines()
        self.assertEqual([counts(json.loads(row)) for row in rows], [(2, 2), (2, 2)])

    def test_a_recording_that_is_named_twice_is_packed_once(self):
        self.record((self.program(), ID_A, 2))
        os.symlink("in.data", "latest")
        result = self.unpack("-i", "latest", "-i", "./in.data", "-o", "b.tar", bundle="b.tar")
        self.assertEqual([(row["name"], counts(row)) for row in result["recordings"]], [("perf.data", (2, 2))])

    def test_the_files_of_a_rotated_recording_become_one(self):
        """The second has only a sample. With compression, it goes on with the stream of the first."""
        for chunk_type in (0, COMPRESSED):
            first, second = Recording(chunk_type=chunk_type), Recording(chunk_type=chunk_type)
            first.records = [first.mmap2(self.program(), ID_A), first.mmap2(self.program("other", ID_B), ID_B, pid=8)]
            first.records.append(first.sample(0x10001 + sampled.hot_offset(ID_A)))
            sample = second.sample(0x10001 + sampled.hot_offset(ID_B), pid=8, when=3000)
            block = (len(sample) << 3).to_bytes(3, "little") + sample
            second.records, second.chunk_type = [second.record(COMPRESSED, 0, block) if chunk_type else sample], 0
            names = [r.write(f"in.data.202401010000000{i}") for i, r in enumerate((first, second))]
            self.assertEqual(counts(self.unpack("-o", "b.tar", names[1], source=names[0], bundle="b.tar")), (2, 2))
            os.unlink("other")
            self.assertEqual(self.bundled_functions(), ["spin_10", "spin_a0"])

    def test_fix_leaves_a_file_whose_stream_the_next_goes_on_with(self):
        r, app = Recording(chunk_type=COMPRESSED), self.program()
        r.records = [r.mmap2(app, identity(app)), r.sample(0x10001)]
        first = r.write("in.data.2024010100000000")
        for later in ("in.data.2024010100000001", "in.data"):
            r.write(later)
            self.assertIn("buildidctl archive", self.run_tool("fix", "--trust-path", first, status=1).stderr)
            self.assertEqual(content(first), bytes(r))
            os.unlink(later)
        self.run_tool("fix", "--trust-path", first)
        self.assertEqual(Parsed(first).ids(app), [ID_A])

    def test_joined_files_list_their_threads_once(self):
        r = Recording()
        r.records = [r.record(THREAD_MAP, 0, r.pack("QQ16s", 1, 7, b"app")), r.sample(0x10001)]
        names = [r.write(f"in.data.202401010000000{i}") for i in range(2)]
        self.unpack("-o", "b.tar", names[1], source=names[0], bundle="b.tar")
        script = subprocess.run([support.perfs()[0], "script", "-i", "profile/perf.data"], capture_output=True, check=True)
        self.assertEqual((script.stdout.count(b"\n"), script.stderr), (2, b""))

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

        self.assertEqual(counts(self.unpack()), (5, 5))
        members = subprocess.check_output(["tar", "-tPf", "in.data.tar.zst"]).splitlines()
        self.assertEqual([m for m in members if not m.startswith(b".debug/") or b".." in m], [b"manifest.json", b"perf.data"])
        self.assertEqual(counts(self.report("in.data.tar.zst")), (5, 5))
        self.assertEqual(self.fix("--cache")["cached"], 5)
        self.assertEqual(set(os.listdir()) - before, {".debug", "in.data.tar.zst", "out.data", "profile"})
        for top in (self.home / ".debug", self.home / "profile/.debug"):
            self.assertEqual([link.resolve().is_relative_to(top) for link in top.glob(".build-id/*/*")], [True] * 5)

    def test_only_programs_are_taken(self):
        secret = self.home / "secret"
        secret.write_text("no program\n" * 10)
        support.settle()
        self.record((secret, identity(secret), 1))
        self.unpack("--trust-path", "-o", "b.tar", bundle="b.tar")
        self.assertNotIn(b"no program", content("b.tar"))

    def test_a_failure_leaves_nothing(self):
        self.record((self.program(), ID_A, 1))
        before = content(".")
        self.assertIn("the recording itself", self.run_tool("archive", "in.data", "-o", "in.data", status=1).stderr)

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("app") + 100,) * 2)

        self.assertIn("Cannot write b.tar", self.run_tool("archive", "in.data", "-o", "b.tar", status=1, preexec_fn=limit).stderr)
        self.assertEqual(content("."), before)

    def test_a_stream_that_failed_is_no_tar_file(self):
        self.record((self.program(), ID_A, 1))
        Path("out").write_bytes(self.run_tool("archive", "in.data", "missing.data", "-o", "-", status=1).stdout)
        self.assertNotEqual(subprocess.run(["tar", "-tf", "out"], capture_output=True, check=False).returncode, 0)

    def test_standard_input_and_output(self):
        self.record((self.program(), ID_A, 1))
        bundle = self.run_tool("archive", "-i", "-", "-o", "-", input=content("in.data")).stdout
        self.assertIn(b"perf.data\n", subprocess.check_output(["tar", "--zstd", "-t"], input=bundle))
        self.assertEqual(counts(json.loads(self.run_tool("report", "--json", "-i", "-", input=bundle).stdout)), (1, 1))

    @unittest.skipUnless(os.geteuid() == 0, "it needs to be root")
    def test_with_no_proc_and_no_directory_for_temporary_files(self):
        if subprocess.call(["unshare", "-m", "true"]) or b"__asan" in content(support.BUILDIDCTL):
            self.skipTest("mounting is not allowed here, or the sanitizer needs /proc")
        self.record((self.program(), ID_A, 2))
        script = """mount -t tmpfs none /proc; mount --bind . /mnt; cd /mnt; cp "$0" .
            for place in /tmp /var/tmp; do mount -t tmpfs -o ro none $place; done
            ./buildidctl fix --cache -i in.data -o out.data --symfs root >&2; rm -r root
            ./buildidctl archive out.data -o b.tar >&2; cat b.tar | ./buildidctl report --json -i -"""
        os.renames("app", f"root{self.home}/app")
        command = ["env", "-u", "HOME", "-u", "TMPDIR", "unshare", "-m", "sh", "-ec", script, support.BUILDIDCTL]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("/proc is not mounted", result.stderr)
        self.assertEqual(counts(json.loads(result.stdout)), (2, 2))
        self.assertEqual(sorted(os.listdir()), [".debug", "b.tar", "buildidctl", "in.data", "out.data"])
        self.assertEqual(self.functions("out.data"), ["spin_a0"] * 2)

    def test_its_libraries_are_not_loaded_at_the_start(self):
        needed = subprocess.check_output(["readelf", "-d", support.BUILDIDCTL], text=True)
        self.assertNotRegex(needed, "libarchive|libdebuginfod")

    def test_it_says_which_perf_is_needed(self):
        bpf_metadata, deferred_chain = 84, 22
        for kind, needed in ((bpf_metadata, None), (deferred_chain, "6.19")):
            r = Recording(attr_size=144)
            r.records = [r.mmap2(self.program(), ID_A), r.sample(0x10001 + sampled.hot_offset(ID_A))]
            r.records.append(r.record(kind, 0, bytes(16) + r.trailer(7, 3000)))
            self.assertEqual(self.unpack(source=r.write("in.data"))["recordings"][0]["needs_perf"], needed)
            if needed:
                self.assertIn(needed, self.run_tool("archive", "in.data").stdout.decode())
            else:
                self.assertEqual(self.bundled_functions(), ["spin_a0"])


class Stacks(sampled.TestCase):
    def stacks(self, perf, recording, *options):
        return self.perf(perf, "script", recording, "-F", "tid,ip,sym", "--no-inline", *options)

    def test_real_stacks_unwind_as_before_without_their_data(self):
        subprocess.run(["cc", "-O1", "-g", "-Wl,--build-id", "-xc", "-", "-o", "app"], input=SERVICE, text=True, check=True)
        options = ["-qN", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "300", "--call-graph", "dwarf", "-o", "in.data"]
        if subprocess.call([support.perfs()[-1], "record", *options, "./app"], env={**os.environ, "TOKEN": "password-env"}):
            self.skipTest("perf cannot record here")
        self.assertIn(b"password-100", content("in.data"))

        result = self.unpack("--keep-stacks")
        self.assertEqual((result["recordings"][0]["stack_memory"], b"password-100" in content("profile/perf.data")), (True, True))
        # In the vdso and the PLT, perf needs the bundle's files to get it right. Elsewhere the originals are the judge.
        before = [self.stacks(perf, "profile/perf.data", "--symfs", "profile") for perf in support.perfs()]
        for perf, text in zip(support.perfs(), before):
            original = re.findall(r"(?s)\w+ spin\n.*?\n\n", self.stacks(perf, "profile/perf.data"))
            self.assertGreater(sum(" main\n" in stack for stack in original), 20)
            self.assertEqual(re.findall(r"(?s)\w+ spin\n.*?\n\n", text), original)

        result = self.unpack()
        self.assertEqual((result["recordings"][0]["stack_memory"], b"password" in content("profile/perf.data")), (False, False))
        os.unlink("app")
        os.chdir("profile")
        self.assertEqual(result["commands"][-1], "perf report --symfs .")
        self.assertEqual([self.stacks(perf, "perf.data", "--symfs", ".") for perf in support.perfs()], before)
        for perf in support.perfs():
            self.assertIn("Disassembly", self.perf(perf, "annotate", "perf.data", "--symfs", ".", "--stdio", "-s", "spin"))

    def scrubbed(self, arch, abi, stack_register, layout, words, unused=b""):
        """Gives the other register, the words and the unused rest of one sample's stack, as the bundle has them."""
        r = Recording(sample_types=(IP | TID | TIME | PERIOD | REGS_USER | STACK_USER,))
        r.features[F_ARCH] = r.string(arch)
        plain_attr = r.attr
        r.attr = lambda kind: support.patched(plain_attr(kind), 80, "Q", 1 | 1 << stack_register)
        stack = struct.pack(f"<{len(words)}{layout}", *words)
        body = r.fields((IP, TID, TIME, PERIOD), 0, 7, 2000, 0x10010) + r.pack("4Q", abi, 0x5EC2E7, words[0], len(stack + unused))
        r.records = [r.mmap2("/srv/app", ID_A), r.mmap2("/srv/data", (1, 1, 1, 1), start=0x90000, prot=3)]
        r.records += [r.mmap2("/srv/other", ID_B, start=0x50000, pid=8), r.record(SAMPLE, USER, body + stack + unused + r.pack("Q", len(stack)))]
        self.unpack(source=r.write("in.data"))
        (data,) = [record.data for record in Parsed("profile/perf.data").records if record.kind == SAMPLE]
        register, _, _, *kept = struct.unpack_from(f"<3Q{len(words)}{layout}", data, 48)
        return register, kept, data[72 + len(stack) : -8]

    def test_only_words_that_point_into_the_stack_or_the_processes_code_stay(self):
        stack, code, data, foreign = 0x7FFE_0000_1000, 0x10100, 0x90010, 0x50010
        found = self.scrubbed("x86_64", 2, 7, "Q", [stack, code, data, foreign, 4711, 0x41 << 56 | code], b"old ring")
        self.assertEqual(found, (0, [stack, code, 0, 0, 0, 0], bytes(8)))
        self.assertEqual(self.scrubbed("x86_64", 1, 7, "I", [0xFFC01000, data, 4711, code])[1], [0xFFC01000, 0, 0, code])

    def test_without_a_stack_pointer_no_number_stays(self):
        self.assertEqual(self.scrubbed("x86_64", 2, 6, "Q", [0x7FFE_0000_1000, 4711])[1], [0, 0])

    def test_a_signed_return_address_loses_only_its_signature(self):
        for stack, signature in ((0xFFFF_C000_1000, 0x5A << 48), (0x7F_C000_1000, 0x5A5A << 39)):
            self.assertEqual(self.scrubbed("aarch64", 2, 31, "Q", [stack, signature | 0x10100, signature | 77])[1], [stack, 0x10100, 0])


class Reading(sampled.TestCase):
    def setUp(self):
        super().setUp()
        self.app = self.program()
        self.record((self.app, ID_A, 2))
        os.mkdir("tmp")
        os.environ["TMPDIR"] = str(self.home / "tmp")
        self.addCleanup(os.environ.pop, "TMPDIR")
        self.addCleanup(lambda: self.assertEqual(os.listdir(self.home / "tmp"), []))

    def tar(self, *members):
        """Each is a name with its bytes, or with the fields of its header."""
        with tarfile.open("b.tar", "w") as tar:
            for name, what in members:
                member, data = tarfile.TarInfo(name), what if isinstance(what, bytes) else None
                for key, value in ({"size": len(data)} if data is not None else what).items():
                    setattr(member, key, value)
                tar.addfile(member, io.BytesIO(data) if data else None)
        return "b.tar"

    def refused(self, bundle):
        return self.run_tool("report", "-i", bundle, status=1).stderr

    def test_packed_unpacked_and_packed_again(self):
        self.unpack()
        self.app.unlink()
        subprocess.check_call(["tar", "-czf", "again.tgz", "./profile"])
        for name in ("in.data.tar.zst", "profile", "profile/", "profile/perf.data", "again.tgz"):
            self.assertEqual(counts(self.report(name)), (2, 2), name)

    def test_from_a_pipe_that_the_shell_names(self):
        self.unpack()
        for name, kept in (("in.data.tar.zst", 2), ("in.data", 0)):
            output = subprocess.check_output(["bash", "-c", '"$@" <(cat $0)', name, *self.command("report", "--json", "-i")])
            self.assertEqual(counts(json.loads(output)), (kept, 2))

    def test_no_file_of_the_host_decides_between_two_versions(self):
        other = self.program("other", ID_B)
        r = Recording()
        r.records = [r.mmap2(self.app, identity(self.app)), r.mmap2(self.app, identity(other), pid=8)]
        r.records.append(r.sample(0x10001 + sampled.hot_offset(ID_A)))
        r.table((self.app, ID_A, USER, 2**32 - 1))
        self.unpack()
        r.write("profile/perf.data")
        self.assertEqual(counts(self.report("profile")), (0, 1))

    def test_the_host_is_not_asked(self):
        self.unpack()
        self.fix("--cache")
        (cached,) = Path("profile/.debug").glob("**/elf")
        cached.unlink()
        self.assertEqual(counts(self.report("profile")), (0, 2))
        cached.symlink_to(self.app)
        self.assertEqual(counts(self.report("profile")), (0, 2))
        (link,) = Path("profile/.debug/.build-id").glob("*/*")
        link.unlink()
        link.symlink_to(self.home / link.relative_to("profile"))
        self.assertEqual(counts(self.report("profile")), (0, 2))

    def test_a_damaged_file_names_nothing(self):
        self.unpack()
        (cached,) = Path("profile/.debug").glob("**/elf")
        cached.write_bytes(cached.read_bytes().replace(b"spin_a0", b"spun_a0"))
        self.assertEqual(counts(self.report("profile")), (0, 2))

    def test_a_bundle_without_a_manifest(self):
        bare, entry = self.program("bare", b""), f"srv/app/{ID_A.hex()}"
        r = Recording()
        r.records = [r.mmap2("/srv/app", ID_A), r.mmap2("/srv/bare", (8, 1, 5, 5), pid=8), r.mmap2("//anon", (0, 0, 0, 0), pid=9)]
        r.records += [r.sample(0x10001 + sampled.hot_offset(ID_A), pid=pid) for pid in (7, 8, 9)]
        self.tar(
            ("perf.data", bytes(r)),
            (f".debug/{entry}/elf", content(self.app)),
            (f".debug/.build-id/a0/{ID_A.hex()[2:]}", {"type": tarfile.SYMTYPE, "linkname": f"../../{entry}"}),
            ("srv/bare", content(bare)),
            ("tmp/perf-9.map", b"10000 10000 compiled\n"),
        )
        os.mkdir("old")
        subprocess.check_call(["tar", "-xf", "b.tar", "-C", "old"])
        for name in ("b.tar", "old", "old/perf.data"):
            self.assertEqual(counts(self.report(name)), (3, 3), name)
        self.unpack("-o", "new.tar", source="b.tar", bundle="new.tar")
        self.assertEqual(self.bundled_functions(), ["compiled", "spin_", "spin_a0"])

    def test_a_home_directory_is_no_bundle(self):
        subprocess.check_call([support.perfs()[0], "buildid-cache", "--add", self.program("other", ID_B)])
        shutil.copy("in.data", "perf.data")
        self.assertEqual([row["risk"] for row in self.report("perf.data")["at_risk"]], ["not-copied"])

    def test_nothing_leads_outside(self):
        recording, link = ("perf.data", content("in.data")), {"type": tarfile.SYMTYPE, "linkname": str(self.home)}
        before = set(os.listdir())
        for members in (
            [("../../escaped", b"x")],
            [(f"{self.home}/escaped", b"x")],
            [("link", link), ("link/escaped", b"x")],
            [("stolen", {"type": tarfile.LNKTYPE, "linkname": str(self.app)})],
        ):
            self.assertIn("leads outside", self.refused(self.tar(recording, *members)))
        self.assertEqual(set(os.listdir()) - before, {"b.tar"})
        self.assertIn("is a link", self.refused(self.tar(("perf.data", {**link, "linkname": f"{self.home}/in.data"}))))
        manifest = {"format": "buildidctl-bundle", "version": 1, "recordings": [{"name": "../../in.data"}]}
        self.assertIn("malformed", self.refused(self.tar(("manifest.json", json.dumps(manifest).encode()), recording)))

    def test_a_path_too_long_to_remove_is_refused(self):
        self.assertIn("too long", self.refused(self.tar(("/".join(["d" * 200] * 25), b"x"))))

    def test_bad_bundles_get_their_cause(self):
        self.assertIn("no recording", self.refused(self.tar(("README", b"x"))))
        self.assertIn("later version", self.refused(self.tar(("manifest.json", b'{"format": "buildidctl-bundle", "version": 2}'))))
        huge = tarfile.TarInfo("perf.data")
        huge.size = 17 << 30
        Path("b.tar").write_bytes(huge.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
        self.assertIn("16 GiB", self.refused("b.tar"))
        for name in ("b.tar", "b.tar.zst"):
            self.run_tool("archive", "in.data", "-o", name)
            os.truncate(name, os.path.getsize(name) // 2)
            self.assertIn("cut short", self.refused(name))


support.main()
