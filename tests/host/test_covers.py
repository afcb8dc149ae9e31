# SPDX-License-Identifier: GPL-2.0-only
"""Code in no file: JITs, moved text and the vdso. Stock perf must give each sample its right name, or none."""

import os
import shutil
import struct
import subprocess
import time
import unittest
from collections import Counter
from pathlib import Path

import sampled
import support
from perfdata import COMPRESSED, F_CLOCK, F_DIRECTORY, FORK, IP, PERIOD, ROUND, TID, Parsed, Recording
from support import ID_A, identity

CODE, NO_FILE, UNKNOWN = 0x7000000, (0, 0, 0, 0), "[unknown]"
PID = 2**31 - 4 * os.getpid()  # that no process has


class Jit(sampled.TestCase):
    def write_map(self, *functions, pid=PID):
        """Each is (offset, name), and 0x40 bytes long."""
        path = Path(f"/tmp/perf-{pid}.map")
        path.write_text("".join(f"{CODE + offset:x} 40 {name}\n" for offset, name in functions))
        self.addCleanup(path.unlink, missing_ok=True)
        return path

    def recording(self, *offsets, memory="//anon", what=NO_FILE, **options):
        r = Recording(**options)
        r.records = [r.mmap2(memory, what, start=CODE, pid=PID)]
        r.records += [r.sample(CODE + offset, pid=PID, when=2000 + 100 * i) for i, offset in enumerate(offsets)]
        return r

    def test_a_right_map_in_tmp_is_left_to_perf(self):
        self.write_map((0, "first"))
        self.recording(1, 0x41).write("in.data")
        self.fix("--cache")
        self.assertEqual(Parsed("out.data").records, Parsed("in.data").records)
        self.write_map((0, "first"), (0x40, "written_later"))
        self.assertEqual(self.functions_in_order("out.data"), ["first", "written_later"])

    def test_names_outlive_tmp_in_every_format(self):
        formats = {"file": {}, "pipe": {"pipe": True}, "compressed": {"chunk_type": COMPRESSED}, "big-endian": {"order": ">"}}
        for name, options in formats.items():
            with self.subTest(name):
                jit_map = self.write_map((0, "first"), (0x40, "second"), (0x80, "never_ran"))
                self.recording(1, 0x41, 0x200, **options).write("in.data")
                self.fix("--cache")
                jit_map.unlink()
                self.assertEqual(self.fix("--cache", source="out.data")["names"]["kept"], 2)
                self.assertEqual(self.functions_in_order("out.data"), ["first", "second", UNKNOWN])
                self.assertEqual(self.report("out.data")["names"]["kept"], 2)

    def test_a_comparison_sees_through_a_symbol_file(self):
        for name, function in (("base", "JS:~render app.js:3:1"), ("in", "JS:*render app.js:7:1")):
            self.write_map((0, function))
            self.recording(1, 0x200).write(f"{name}.data")
            self.run_tool("archive", f"{name}.data", "-o", f"{name}.tar")
        for now in ("in.data", "in.tar"):
            lines = self.run_tool("export", now, "--base", "base.tar", "-o", "-").stdout.decode().splitlines()
            self.assertEqual(sorted(line.split(";")[-1] for line in lines), ["JS:render app.js 1 1", "[JIT] 1 1"])

    def test_the_files_of_a_rotated_recording_find_their_maps_together(self):
        """A process runs through three files, and perf lists it anew in the later two. Then its pid comes round."""
        functions = [(0, "first"), (0x40, "second"), (0x80, "third"), (0, "other")]
        for i, (offset, _) in enumerate(functions):
            r, start, begins = Recording(), 10000 * (i + 1), offset == 0
            r.records = [r.exec(PID, start)] if begins else []
            r.records.append(r.mmap2("//anon", NO_FILE, CODE, pid=PID, when=start + 1 if begins else 0))
            r.records.append(r.sample(CODE + offset, pid=PID, when=start + 10))
            jit_map = self.write_map(*functions[i if begins else 0 : i + 1])
            self.run_tool("fix", "--cache", r.write(f"in.data.202401010000000{i}"))
        jit_map.unlink()
        files, names = sorted(Path().glob("in.data.*")), [name for _, name in functions]
        lines = self.run_tool("export", "-o", "-", *files).stdout.decode().splitlines()
        self.assertCountEqual([line.split(";")[-1] for line in lines], [f"{name} 1" for name in names])
        self.unpack("-o", "b.tar", *files[1:], source=files[0], bundle="b.tar")
        self.assertCountEqual(self.bundled_functions(), names)

    def test_a_directory(self):
        self.write_map((0, "dead"), (0, "live"))
        r = self.recording(1, 1, 1, features={F_DIRECTORY: struct.pack("<Q", 1)})
        os.mkdir("in.data")
        Path("in.data/data.0").write_bytes(r.records.pop())
        Path("in.data/data.1").write_bytes(r.records.pop(1))
        r.write("in.data/data")
        self.fix("--cache")
        self.assertEqual(self.functions_in_order("out.data"), ["live"] * 3)

    def test_records_without_times(self):
        self.write_map((0, "dead"), (0, "live"))
        self.recording(1, 1, sample_types=(IP | TID | PERIOD,)).write("in.data")
        self.fix("--cache")
        self.assertEqual(self.functions_in_order("out.data"), ["live"] * 2)

    def test_memory_that_is_mapped_again_is_covered_again(self):
        self.write_map((0, "dead"), (0, "live"))
        r = self.recording(1)
        for when in (3000, 4000, 5000):
            r.records += [r.sample(CODE + 1, pid=PID, when=when + 10), r.mmap2("//anon", NO_FILE, CODE, pid=PID, when=when)]
            r.records.append(r.record(ROUND, 0))
        r.write("in.data")
        self.fix("--cache")
        self.assertEqual(self.functions_in_order("out.data"), ["live"] * 4)

    def test_a_newer_map_takes_the_place_of_a_symbol_file(self):
        self.write_map((0, "dead"), (0, "live"))
        self.recording(1, 0x41).write("in.data")
        self.fix("--cache")
        self.assertEqual(self.functions_in_order("out.data"), ["live", UNKNOWN])
        count = len(Parsed("out.data").records)
        support.settle()
        self.write_map((0, "dead"), (0, "live"), (0x40, "written_later"))
        self.fix("--cache", source="out.data")
        self.assertEqual((self.functions_in_order("out.data"), len(Parsed("out.data").records)), (["live", "written_later"], count))
        self.assertEqual([row[1] for row in Parsed("out.data").table], Parsed("out.data").ids(f"/[jit]/jit-{PID}"))

    def test_an_empty_cache_gets_the_symbol_file_again(self):
        self.write_map((0, "dead"), (0, "live"))
        self.recording(1).write("in.data")
        self.fix("--cache")
        shutil.rmtree(".debug")
        self.assertEqual(self.fix("--cache", source="out.data")["names"]["kept"], 1)
        self.assertEqual(self.functions_in_order("out.data"), ["live"])

    def test_the_map_of_an_earlier_process_is_hidden(self):
        os.utime(self.write_map((0, "earlier")), (1, 1))
        self.recording(1).write("in.data")
        self.assertEqual(self.fix("--cache")["names"]["kept"], 0)
        self.assertEqual((self.functions("in.data"), self.functions_in_order("out.data")), (["earlier"], [UNKNOWN]))

    def test_workers_with_and_without_a_map_of_their_own(self):
        self.write_map((0, "inherited"), (0x80, "only_workers_run_it"))
        r = self.recording(1)
        for worker in (1, 2, 3):
            r.records.append(r.task(FORK, PID + worker, PID, 3000 * worker))
            r.records += [r.sample(CODE + at, pid=PID + worker, when=3000 * worker + at) for at in (0x41, 0x81)]
        for worker in (1, 2):
            self.write_map((0x40, f"own{worker}"), pid=PID + worker)
        r.write("in.data")
        self.assertEqual(self.fix("--cache")["names"]["kept"], 6)
        shared = "only_workers_run_it"
        self.assertEqual(self.functions_in_order("out.data"), ["inherited", "own1", shared, "own2", shared, UNKNOWN, shared])

    def test_memory_for_which_perf_reads_no_map(self):
        Path("code.dll").write_bytes(b"MZ" + bytes(4094))
        support.settle()
        dll = self.home / "code.dll"
        self.write_map((0, "compiled"))
        for memory, what in (("/memfd:jit (deleted)", (0, 1, 5, 0)), ("[anon:jit]", NO_FILE), (dll, identity(dll))):
            with self.subTest(memory):
                self.recording(1, memory=memory, what=what).write("in.data")
                self.fix("--cache")
                self.assertEqual(self.functions_in_order("out.data"), ["compiled"])

    def test_a_bundle_needs_no_map(self):
        jit_map = self.write_map((0, "compiled"))
        self.recording(1).write("in.data")
        self.unpack()
        jit_map.write_text(f"{CODE:x} 40 of_the_reader\n")
        self.assertEqual(self.bundled_functions(), ["compiled"])

    def test_maps_with_more_than_their_lines(self):
        self.recording(1).write("in.data")
        for before in ("# made by hand\n", "\n\n", "  ", "\ufeff"):
            with self.subTest(before):
                jit_map = self.write_map((0, "compiled"))
                jit_map.write_text(before + jit_map.read_text(), encoding="utf-8")
                self.unpack()
                self.assertEqual(self.bundled_functions(), ["compiled"])

    def test_a_bundle_that_is_packed_again_keeps_its_maps(self):
        text = self.write_map((0, "compiled"), (0x40, "never_ran")).read_text()
        self.recording(1).write("in.data")
        self.unpack()
        self.write_map((0, "of_a_later_process"))
        self.unpack("-o", "again.tar", source="in.data.tar.zst", bundle="again.tar")
        self.assertEqual(support.content("profile/tmp"), {f"perf-{PID}.map": text.encode()})

    def test_a_jitdump_names_a_reused_address_by_the_time(self):
        dump = self.home / f"jit-{PID}.dump"
        data = struct.pack("6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 0, 0)
        loads = ((1500, 0, 0x40, "first"), (2050, 0x20, 0x40, "second"), (2150, 0, 0x30, "third"), (2250, 0x60, 8, "fresh"))
        for index, (when, offset, size, name) in enumerate(loads):
            body = struct.pack("2I4Q", PID, PID, CODE + offset, CODE + offset, size, index) + name.encode() + bytes(1 + size)
            data += struct.pack("2IQ", 0, 16 + len(body), when) + body
        dump.write_bytes(data)
        support.settle()
        r = self.recording(0x21, 0x21, 0x21, 0x61)
        r.records.insert(0, r.mmap2(dump, identity(dump), size=0x1000, pid=PID, when=900))
        r.features[F_CLOCK] = r.pack("IIQQ", 1, time.CLOCK_MONOTONIC, time.time_ns(), 0)
        attr = r.attr(r.sample_types[0])
        use_clock_id = support.patched(attr, 40, "Q", struct.unpack_from("Q", attr, 40)[0] | 1 << 25)
        Path("in.data").write_bytes(bytes(r).replace(attr, support.patched(use_clock_id, 92, "i", time.CLOCK_MONOTONIC)))
        self.assertEqual(self.fix("--cache")["names"]["kept"], 4)
        dump.unlink()
        self.assertEqual(self.functions_in_order("out.data"), ["first", "second", "third", "fresh"])


class MovedText(sampled.TestCase):
    def test_it_keeps_the_names_of_its_file(self):
        for build_id, name in ((ID_A, "spin_a0"), (b"", "spin_")):
            with self.subTest(name):
                app, r = self.program(build_id=build_id), Recording()
                r.records = [r.exec(PID, 900), r.mmap2(app, build_id or identity(app), pid=PID)]
                r.records.append(r.mmap2("//anon", NO_FILE, sampled.START + 0x1000, 0x1000, pid=PID, when=1500))
                r.records.append(r.sample(sampled.START + sampled.hot_offset(build_id) + 1, pid=PID))
                r.write("in.data")
                self.fix("--cache")
                app.unlink()
                self.assertEqual((self.functions("in.data"), self.functions_in_order("out.data")), ([UNKNOWN], [name]))


CLOCK = """
#include <dlfcn.h>
#include <time.h>
int main(void)
{
    void *vdso = dlopen(sizeof(long) == 4 ? "linux-gate.so.1" : "linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    long (*seconds)(void *) = dlsym(vdso, "__vdso_time");

    while (clock() < 100000)
        for (int i = 0; i < 99999; i++)
            seconds(0);
}
"""


class Vdso(sampled.TestCase):
    def test_programs_of_both_widths_in_one_recording(self):
        for width in ("32", "64"):
            built = subprocess.run(["cc", f"-m{width}", "-xc", "-", "-o", width], input=CLOCK, text=True, check=False)
            if built.returncode or subprocess.call([f"./{width}"]):
                raise unittest.SkipTest("32-bit programs cannot be built or run here")
        options = ("-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "in.data")
        if subprocess.call([support.perfs()[0], "record", *options, "sh", "-c", "./64; ./32; ./64"]):
            raise unittest.SkipTest("perf may not record here")
        self.fix("--cache")
        for perf in support.perfs():
            lines = [line.split() for line in self.perf(perf, "script", "out.data", "-F", "comm,ip,sym,dso").splitlines()]
            for width in ("32", "64"):
                names = Counter(line[2] for line in lines if line[0] == width and "[vdso" in line[3])
                self.assertRegex(names.most_common(1)[0][0], "^(__vdso_)?time$", (perf, width, names))


support.main()
