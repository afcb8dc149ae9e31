# SPDX-License-Identifier: GPL-2.0-only
"""Which binary, debug file or JIT map is taken, and which is not. Real perf reads the bundles."""

import gzip
import os
import shutil
import socketserver
import subprocess
import threading
import time
import unittest
from pathlib import Path

import mock_daemon
import sampled
import support
from perfdata import EXIT, F_CLOCK, F_CMDLINE, FORK, KERNEL, STATS, Recording
from support import ID_A, ID_B, content, identity

SECOND = 10**9
JIT = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
static void spin(void) { for (int i = 0; i < 1000000; i++) __asm__(""); }
int main(int argc, char **argv)
{
    /* Once it has code in memory it is watched, and must no longer be seen as the map's owner. */
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    setfsuid(atoi(argv[1]));
    int map = creat(path, 0644);
    setfsuid(0);
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, spin, 64);
    __builtin___clear_cache(code, code + 64);
    dprintf(map, "%lx 40 compiled\n", (long)code);
    puts(path);
    while (clock() < 300000)
        ((void (*)(void))code)();
}
"""


def run(*command):
    subprocess.check_call(list(map(str, command)))


class DebugFiles(sampled.TestCase):
    def split(self, build_id, debug_path, link=True):
        """Leaves a stripped program in bin/, and a recording of it."""
        os.makedirs("bin", exist_ok=True)
        app, debug_path = self.program("bin/app", build_id), Path(debug_path)
        debug_path.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", app, debug_path)
        run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_path}"] * link, app)
        support.settle()
        self.record((app, build_id or identity(app), 1))
        return app

    def test_each_place_where_perf_looks(self):
        below = f"root/usr/lib/debug{self.home}/bin"
        for path, link in (
            ("bin/app.dbg", True),
            ("bin/.debug/app.dbg", True),
            ("bin/.debug/app", False),
            (f"{below}/app.dbg", True),
            (f"{below}/app.debug", False),
            (f"{below}/app", False),
            (f"root/usr/lib/debug/.build-id/a0/{ID_A.hex()[2:]}.debug", False),
        ):
            with self.subTest(path):
                os.makedirs("root", exist_ok=True)
                self.split(ID_A, path, link)
                self.assertEqual(self.unpack("--symfs", "root")["debug_files"], 1)
                os.unlink(path)
                self.assertEqual(self.bundled_functions(), ["spin_a0"])
                self.assertEqual(self.unpack("--symfs", "root")["debug_files"], 0)

    def test_a_file_of_another_build_is_passed_over(self):
        self.split(ID_A, "bin/app.dbg")
        run("objcopy", "--only-keep-debug", support.compiled(ID_B), "bin/app.dbg")
        self.assertEqual(self.unpack()["debug_files"], 0)
        flags = ["-DNAME=other", "-O2", f"-Wl,--build-id=0x{ID_A.hex()}"]
        subprocess.run(["cc", "-xc", "-", "-o", "rival", *flags], input=support.PROGRAM, text=True, check=True)
        run("objcopy", "--only-keep-debug", "rival", "bin/app.dbg")
        self.assertEqual(self.unpack()["debug_files"], 0)

    def test_without_an_id_the_checksum_decides(self):
        self.split(b"", "bin/app.dbg")
        self.unpack()
        self.assertEqual(self.bundled_functions(), ["spin_"])
        run("objcopy", "--redefine-sym", "spin_=stale", "bin/app.dbg")
        self.assertEqual((self.unpack()["debug_files"], self.bundled_functions()), (0, ["[unknown]"]))

    def test_one_that_comes_later_for_an_id_that_is_too_long_for_perf(self):
        long_id = bytes(range(32))
        app = self.program(build_id=long_id)
        os.makedirs("root/usr/lib/debug/.build-id/00")
        run("objcopy", "--only-keep-debug", app, f"root/usr/lib/debug/.build-id/00/{long_id.hex()[2:]}.debug")
        run("strip", app)
        support.settle()
        r = Recording()
        r.records = [r.mmap2(app, identity(app)), r.sample(0x10001 + sampled.hot_offset(long_id))]
        self.run_tool("fix", "--cache", r.write("in.data"))
        app.unlink()
        self.run_tool("fix", "--cache", "--symfs", "root", "in.data")
        self.assertEqual(self.functions(), ["spin_00"])

    def test_a_program_that_kept_its_symbol_table(self):
        flags = ["-DNAME=spin_a0", "-g", f"-Wl,--build-id=0x{ID_A.hex()}"]
        subprocess.run(["cc", "-xc", "-", "-o", "app", *flags], input=support.PROGRAM, text=True, check=True)
        run("objcopy", "--only-keep-debug", "app", "app.dbg")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=app.dbg", "app")
        self.record((self.home / "app", ID_A, 1))
        self.unpack()
        self.assertEqual([content(path) for path in Path("profile/.debug").glob("**/debug")], [content("app.dbg")])


class Binaries(sampled.TestCase):
    def test_a_content_id_finds_its_file_with_an_empty_cache(self):
        bare = self.program("bare", b"")
        self.record((bare, identity(bare), 1))
        self.run_tool("fix", "--cache", "in.data")
        shutil.rmtree(".debug")
        os.makedirs(f"root{self.home}")
        shutil.move(bare, f"root{bare}")
        run("objcopy", "--redefine-sym", "spin_=next", f"root{bare}", bare)
        self.assertEqual(self.fix("--cache")["names"]["kept"], 0)
        self.assertEqual(self.fix("--cache", "--symfs", "root")["names"]["kept"], 1)
        self.assertEqual(self.functions(), ["spin_"])

    def test_a_rival_that_came_later_does_not_displace_the_cached_copy(self):
        app = self.program()
        self.record((app, ID_A, 1))
        self.run_tool("fix", "--cache", "in.data")
        support.settle()
        run("objcopy", "--redefine-sym", "spin_a0=later", app)
        self.unpack()
        self.assertEqual(self.bundled_functions(), ["spin_a0"])

    def test_the_objects_of_an_injection_need_no_row_in_the_table(self):
        r = Recording()
        support.settle()
        jitted = self.program("jitted-7-1.so")
        r.records = [r.mmap2(jitted, (*identity(jitted)[:3], 1)), r.sample(0x10001 + sampled.hot_offset(ID_A))]
        self.run_tool("fix", "--cache", r.write("in.data"))
        jitted.unlink()
        self.assertEqual(self.functions(), ["spin_a0"])

    def test_the_vault_is_not_asked_by_the_event_ids_of_an_unknown_boot(self):
        """They begin again at each boot, and so would name another recorder's version of the inode."""
        daemon = self.enterContext(socketserver.ThreadingUnixStreamServer("no-daemon", mock_daemon.Connection))
        daemon.requests, daemon.answer = [], lambda _: [{"parameters": {"pending": 0, "binaries": []}}]
        threading.Thread(target=daemon.serve_forever, args=(0.02,)).start()
        self.addCleanup(daemon.shutdown)

        def events_asked():
            asked = [request.get("parameters", {}).get("events") for request in daemon.requests]
            return {event for events in asked for event in events or ()}

        r = Recording()
        del r.features[F_CLOCK]
        r.records = [r.mmap2("/srv/bare", (8, 1, 77, 5)), r.sample(0x10000), r.mmap2("/srv/app", ID_A, pid=8), r.sample(0x10000, pid=8)]
        self.unpack(source=r.write("in.data"))
        self.assertEqual(events_asked(), set())
        r.features[F_CMDLINE] = r.cmdline("perf", f"{STATS}v1 boot={'ab' * 16}")
        self.unpack(source=r.write("in.data"))
        self.assertEqual(events_asked(), {100})


class Kallsyms(sampled.TestCase):
    TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000

    def test_a_compressed_module_is_cached_unpacked(self):
        module = content(self.program())
        r = Recording()
        r.records = [r.mmap2("/lib/driver.ko.gz", ID_A, self.MODULE, pid=2**32 - 1, misc=KERNEL), r.sample(self.MODULE, misc=KERNEL)]
        os.makedirs("root/lib")
        for packed, expected in ((gzip.compress(module)[:-20], []), (gzip.compress(module), [module])):
            Path("root/lib/driver.ko.gz").write_bytes(packed)
            self.run_tool("fix", "--cache", "--symfs", "root", "-i", r.write("in.data"))
            self.assertEqual([content(path) for path in Path(".debug").glob("lib/*/*/elf")], expected)

    def test_a_copy_that_is_found_unchanged_serves_later_recordings(self):
        if os.geteuid() != 0:
            self.skipTest("the kernel's addresses are root's")
        work = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500", "status=none"]
        subprocess.run([support.perfs()[0], "record", "-qN", "-e", "cpu-clock", "-o", "in.data", *work], check=True)
        self.run_tool("fix", "--cache", "-i", "in.data")
        (copy,) = (path for path in Path(".debug/[kernel.kallsyms]").glob("*/kallsyms-*") if not path.is_symlink())
        os.utime(copy, ns=(0, copy.stat().st_mtime_ns - 100 * 10**9))
        for place in ("host", "cache"):
            self.assertIn(f"Place '{place}' has a file for [kernel", self.run_tool("report", "-v", "-i", "in.data").stderr)
            self.run_tool("fix", "--cache", "-i", "in.data")

    def test_a_module_is_named_only_from_the_recordings_own_boot(self):
        directory = Path(f".debug/[kernel.kallsyms]/{ID_A.hex()}")
        directory.mkdir(parents=True)
        text = f"{self.TEXT:x} T _text\n{self.TEXT + 16:x} T core\n{self.TEXT + 4096:x} T _etext\n"
        text += f"{self.MODULE:x} t inside\t[driver]\n{self.MODULE + 256:x} t after\t[driver]\n"
        for name in ("kallsyms", f"kallsyms-{'ab' * 16}"):
            (directory / name).write_text(text)
        for boot, kept in (("ab", 2), ("cd", 1)):
            r = Recording()
            del r.features[F_CLOCK]
            r.features[F_CMDLINE] = r.cmdline("perf", f"{STATS}v1 boot={boot * 16}")
            kernel = r.mmap2("[kernel.kallsyms]_text", ID_A, start=self.TEXT, pid=2**32 - 1, misc=KERNEL)
            r.records = [support.patched(kernel, 32, "Q", self.TEXT), r.mmap2("[driver]", ID_B, self.MODULE, pid=2**32 - 1, misc=KERNEL)]
            r.records += [r.sample(address + 20, misc=KERNEL) for address in (self.TEXT, self.MODULE)]
            self.assertEqual(self.report(r.write("in.data"))["names"]["kept"], kept)
            self.assertEqual(self.unpack()["commands"][-1], "perf report --symfs . --kallsyms kallsyms")
            self.assertEqual((content("profile/kallsyms").decode(), self.report("profile")["names"]["kept"]), (text, kept))


class JitMaps(sampled.TestCase):
    """The recording began 100 seconds ago. The process was forked at second 10, and sampled at 20."""

    def setUp(self):
        super().setUp()
        self.pid, self.zero = 2**31 - os.getpid(), time.time_ns() - 100 * SECOND
        self.map = Path(f"/tmp/perf-{self.pid}.map")
        self.addCleanup(self.map.unlink, missing_ok=True)

    def record_jit(self, ended=30, inherits=False):
        r = Recording()
        r.features[F_CLOCK] = r.pack("IIQQ", 1, 1, self.zero, 0)
        r.records = [r.exec(7, SECOND), *[r.mmap2("//anon", (0, 0, 0, 0), when=2 * SECOND)] * inherits]
        r.records.append(r.task(FORK, self.pid, 7, 10 * SECOND))
        r.records += [r.mmap2("//anon", (0, 0, 0, 0), pid=self.pid, when=11 * SECOND), r.sample(0x10004, self.pid, 20 * SECOND)]
        r.records += [r.task(EXIT, self.pid, 7, ended * SECOND)] if ended else []
        r.records.append(r.task(EXIT, 7, 1, 40 * SECOND))
        r.write("in.data")

    def write_map(self, second, *names):
        self.map.write_text("".join(f"10000 10 {name}\n" for name in names))
        os.utime(self.map, ns=(self.zero + second * SECOND,) * 2)

    def bundled_name(self):
        self.unpack()
        (name,) = self.bundled_functions()
        return name

    def test_only_a_map_that_was_written_in_the_life_of_the_process(self):
        self.record_jit()
        for second, name in ((5, "[unknown]"), (15, "compiled"), (30, "compiled"), (35, "[unknown]"), (90, "[unknown]")):
            self.write_map(second, "compiled")
            self.assertEqual(self.bundled_name(), name, second)
            self.assertEqual(Path(f"profile{self.map}").exists(), name == "compiled")

    def test_a_link_in_place_of_the_map_is_not_followed(self):
        self.record_jit()
        self.write_map(15, "secret")
        self.map.symlink_to(shutil.move(self.map, self.home))
        self.assertEqual(self.bundled_name(), "[unknown]")

    def test_a_process_that_outlived_the_recording_may_have_added_to_its_map(self):
        self.write_map(15, "first")
        self.record_jit(ended=None)
        self.run_tool("fix", "--cache", "in.data")
        self.write_map(90, "first", "second")
        self.assertEqual(self.bundled_name(), "second")
        self.write_map(90, "of_a_later_process")
        self.assertEqual(self.bundled_name(), "first")
        self.map.unlink()
        self.assertEqual(self.bundled_name(), "first")

    def test_a_map_from_after_the_recording_counts_unless_a_sibling_may_have_written_it(self):
        self.write_map(90, "at_exit")
        for inherits, name in ((False, "at_exit"), (True, "[unknown]")):
            self.record_jit(ended=None, inherits=inherits)
            self.assertEqual(self.bundled_name(), name)

    @unittest.skipUnless(os.geteuid() == 0, "it needs to be root")
    def test_another_users_map_is_not_believed(self):
        subprocess.run(["cc", "-O1", "-xc", "-", "-o", "jit"], input=JIT, text=True, check=True)
        os.environ["PATH"] = f"{Path(support.perfs()[0]).parent}:{os.environ['PATH']}"
        for owner, believed in ((0, True), (61001, False)):
            output = self.run_tool("record", "-o", "in.data", "--", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "./jit", owner)
            self.addCleanup(os.unlink, output.stdout.decode().strip())
            self.unpack()
            self.assertEqual("compiled" in self.bundled_functions(), believed)

    def test_a_map_beyond_the_limit_is_left_out(self):
        self.record_jit()
        self.write_map(15, "compiled")
        os.truncate(self.map, 257 << 20)
        os.utime(self.map, ns=(self.zero + 15 * SECOND,) * 2)
        result = self.unpack()
        self.assertEqual((result["jit_maps"], [row["risk"] for row in result["at_risk"]]), (0, ["unreadable"]))


support.main()
