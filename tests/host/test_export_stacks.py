# SPDX-License-Identifier: GPL-2.0-only
"""export's stacks against those of perf script, taken before the programs are removed, and against the source."""

import os
import re
import shutil
import struct
import subprocess
import unittest
from pathlib import Path

import exported
import perfdata as pd
import support
from exported import names_of, rename
from made import BASIC, BRANCHES, CONTEXT_DEFERRED, CONTEXT_KERNEL, DEFERRED, REGISTERS, STACK, TEXT, Made

# Each kind of frame that an unwinder has to know: plain, inlined, of varying size, realigned, in libc, and a signal's.
CALLS = r"""
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#define APART __attribute__((noinline)) static
#define INLINED __attribute__((always_inline)) static inline
static volatile long sink;
static void *volatile kept;
INLINED void inner(void) { for (int i = 0; i < 20000; i++) sink += i; }
INLINED void outer(void) { inner(); sink++; }
APART void spin(void) { outer(); sink++; }
APART void recurse(int depth) { if (depth) recurse(depth - 1); else spin(); sink++; }
APART void sized(int size) { char aligned[64] __attribute__((aligned(64))); kept = aligned; kept = alloca(size); spin(); sink++; }
INLINED void between(void) { sized(100 + sink % 2); sink++; }
static int compare(const void *a, const void *b) { spin(); return 0; }
APART void sort(void) { int two[2] = {}; qsort(two, 2, sizeof(int), compare); sink++; }
static void handle(int number) { spin(); sink++; }
APART void interrupt(void) { raise(SIGUSR1); sink++; }
int main(void)
{
    signal(SIGUSR1, handle);
    while (clock() < 150000) { recurse(3); between(); sort(); interrupt(); }
}
"""
# A pattern for each way from main to spin, without inlined functions.
WAYS = ["recurse;recurse;recurse;recurse", "sized", "sort;.*;compare", "interrupt;.*;handle"]

TEMPLATES = r"""
#include <ctime>
static volatile long sink;
namespace shapes {
template <typename F> __attribute__((noinline)) void repeat(F step) { for (int i = 0; i < 20000; i++) step(i); }
struct box { __attribute__((always_inline)) void grow(int by) { sink = sink + by; } };
}
int main()
{
    auto work = []() __attribute__((noinline)) { for (int i = 0; i < 20000; i++) shapes::box().grow(i); };
    while (clock() < 100000) { work(); shapes::repeat([](int i) { shapes::box().grow(i); }); }
}
"""

# Prints its registers in perf's order and then its stack, as the kernel would sample them.
ARM64 = r"""
#define APART __attribute__((noinline))
unsigned long registers[33];
volatile long sink;
static inline __attribute__((always_inline)) void call(long number, long first, unsigned long address, long size)
{
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = address, x2 __asm__("x2") = size, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
}
APART void leaf(void)
{
    __asm__ volatile("stp x29, x30, [%0, 232]; mov x9, sp; adr x10, .; stp x9, x10, [%0, 248]" : : "r"(registers) : "x9", "x10", "memory");
    call(64, 1, (unsigned long)registers, sizeof(registers));
    call(64, 1, registers[31], 1024);
}
APART void middle(void) { volatile char room[200]; room[sink] = 1; leaf(); sink++; }
APART void top(long size) { ((volatile char *)__builtin_alloca(size))[0] = 1; middle(); sink++; }
void _start(void) { top(64 + sink); call(93, 0, 0, 0); }
"""


def from_main(stacks):
    """Keeps the samples in spin, and of their frames those of the program. With inlines, perf names libc's by an alias."""
    inside = {stack: samples for stack, samples in stacks.items() if "main" in stack and "spin" in stack}
    return rename(inside, lambda stack: (frame for frame in stack if re.search(rf"(void|int) {re.escape(frame)}\(", CALLS)))


class RealStacks(exported.TestCase):
    def build(self, *flags, source=CALLS, compiler="cc", language="c"):
        Path("app.src").write_text(source)
        subprocess.run([compiler, "-O2", "-fno-optimize-sibling-calls", *flags, "-x", language, "app.src", "-o", "app"], check=True)
        support.settle()

    def record(self, perf, graph, *options, command="./app"):
        """perf links each file into its cache. That moves libc's ctime under other tests, so each ID is recorded."""
        options += ("--buildid-mmap" if "--switch-output" in options else "--buildid-all",)
        # This holds all of a run. Otherwise a perf that is held up for 30 ms loses records, and mappings among them.
        options += ("-m", "8M") if os.geteuid() == 0 else ()
        subprocess.run([perf, "record", "-q", "-F", "2000", "--call-graph", graph, *options, "-o", "in.data", command], check=True)

    def assert_whole(self, stacks):
        """Each sample in spin goes back to _start, by one of the ways in the source, and each way is taken."""
        lines = {";".join(stack) for stack in stacks if "spin" in stack}
        patterns = [rf"app;_start;.*;main;{way};spin(;|$)" for way in WAYS]
        self.assertEqual([line for line in lines if not any(re.match(p, line) for p in patterns)], [])
        self.assertEqual([p for p in patterns if not any(re.match(p, line) for line in lines)], [])

    def test_frame_pointers_and_the_kernel(self):
        for perf in support.perfs():
            with self.subTest(perf):
                self.build("-fno-omit-frame-pointer")
                self.record(perf, "fp")
                script = self.script(perf, "--no-inline")
                os.unlink("app")
                self.assertEqual(from_main(self.assert_as_perf(script)), from_main(names_of(script)))

    def test_dwarf(self):
        for perf in support.perfs():
            with self.subTest(perf):
                self.build("-g", "-fomit-frame-pointer")
                self.record(perf, "dwarf")
                plain, inlined = (self.script(perf, option) for option in ("--no-inline", "--inline"))
                os.unlink("app")
                self.assert_whole(self.assert_as_perf(plain, unwound=True))
                # The latest perf misses what was inlined into this program. addr2line, which 6.1 asks, does not.
                if perf != os.environ.get("PERF_LATEST"):
                    self.assertEqual(from_main(self.folded()), from_main(names_of(inlined)))

    def test_dwarf_follows_frame_pointers_where_no_table_helps(self):
        self.build("-O0", "-fno-asynchronous-unwind-tables")
        self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u")
        self.assertLessEqual({("main", "sized", "spin"), ("main", "sort", "compare", "spin")}, set(from_main(self.folded())))

    def test_dwarf_of_other_builds(self):
        builds = {
            "32 bits": ("cc", "-m32"),
            "only .debug_frame": ("cc", "-g", "-fno-asynchronous-unwind-tables"),
            "clang and lld": ("clang", "-g", "-fuse-ld=lld"),
            "static": ("cc", "-static"),
        }
        for name, (compiler, *flags) in builds.items():
            with self.subTest(name):
                self.build(*flags, compiler=compiler)
                self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u")
                self.assert_whole(self.folded("in.data", "--no-inline"))

    def test_inlined_functions_agree_with_the_source(self):
        for compiler in ("cc", "clang"):
            with self.subTest(compiler):
                self.build("-g", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer", compiler=compiler)
                self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u")
                self.assertIn(("main", "between", "sized", "spin", "outer", "inner"), from_main(self.folded()))
                self.record(support.perfs()[0], "fp", "-e", "cpu-clock:u")
                self.assertNotIn("inner", {stack[-1] for stack in self.folded()})
                self.assertIn(("spin", "outer", "inner"), {stack[-3:] for stack in self.folded("in.data", "--inline")})

    def test_debug_information_on_one_side_is_no_change(self):
        self.build("-g")
        self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u", "-N")
        self.run_tool("archive", "-i", "in.data", "-o", "base.tar")
        subprocess.run(["strip", "-g", "app"], check=True)
        self.assertNotIn("inner", {stack[-1] for stack in self.folded()})
        self.assertIn(b"No function's share has changed", self.run_tool("export", "in.data", "--base", "base.tar").stdout)

    def test_lambdas_and_namespaces(self):
        for compiler in ("c++", "clang++"):
            with self.subTest(compiler):
                self.build("-g", source=TEMPLATES, compiler=compiler, language="c++")
                self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u")
                callers = {stack[stack.index("main") + 1][:14] for stack in self.folded() if stack[-1] == "shapes::box::grow"}
                self.assertEqual({caller[:6] for caller in callers}, {"main::", "shapes"})

    def test_a_debug_file_with_a_dwz_file_also_from_a_bundle(self):
        self.build("-g")
        shutil.copy("app", "twin")
        script = """dwz -m shared.debug -M "$PWD/shared.debug" app twin && objcopy --only-keep-debug app app.debug &&
            objcopy --strip-all --add-gnu-debuglink=app.debug app"""
        subprocess.run(script, shell=True, check=True)
        support.settle()
        self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u", "-N")
        expected = self.folded()
        self.assertIn(("main", "between", "sized", "spin", "outer", "inner"), from_main(expected))
        self.run_tool("archive", "-i", "in.data", "-o", "bundle.tar.zst")
        os.unlink("shared.debug")
        self.assert_whole(self.folded())
        for name in ("app", "app.debug"):
            os.unlink(name)
        self.assertEqual(self.folded("bundle.tar.zst"), expected)

    def record_with_debug_file(self):
        self.build("-g")
        subprocess.run("objcopy --only-keep-debug app plain.debug && strip -g app", shell=True, check=True)
        support.settle()
        self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u", "-N")

    def pack_debug_file(self, method, *options):
        os.makedirs(".debug", exist_ok=True)
        subprocess.run(["objcopy", *options, "plain.debug", ".debug/app"], check=True)
        subprocess.run(["objcopy", f"--compress-debug-sections={method}", ".debug/app"], check=True)

    def test_packed_debug_sections(self):
        self.record_with_debug_file()
        for method in ("none", "zlib", "zlib-gnu", "zstd"):
            with self.subTest(method):
                self.pack_debug_file(method)
                self.assertIn(("main", "between", "sized", "spin", "outer", "inner"), from_main(self.folded()))

    def assert_only_inlines_are_missing(self, cause):
        result = self.run_tool("export", "-o", "-", "in.data")
        self.assertIn(cause, result.stderr)
        self.assertIn(("main", "sized", "spin"), from_main(exported.parse_folded(result.stdout.decode())))

    def test_debug_sections_that_unpack_to_too_much_or_not_at_all(self):
        self.record_with_debug_file()
        Path("zeros").write_bytes(bytes(20 << 20))
        for method in ("zlib", "zlib-gnu", "zstd"):
            with self.subTest(method):
                self.pack_debug_file(method, "--add-section", ".debug_types=zeros", "--set-section-flags", ".debug_types=debug")
                self.assert_only_inlines_are_missing("more than the limit of 100 times its size")
                self.pack_debug_file(method)
                sections = subprocess.run(["readelf", "-SW", ".debug/app"], capture_output=True, text=True, check=False).stdout
                start = int(re.search(r"debug_info +PROGBITS +\w+ (\w+)", sections)[1], 16)
                Path(".debug/app").write_bytes(support.patched(Path(".debug/app").read_bytes(), start + 24, "QQ", 0, 0))
                self.assert_only_inlines_are_missing("Cannot unpack the debug information")

    def test_a_lost_file_ends_the_stack(self):
        self.build("-fomit-frame-pointer")
        self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u", "-N")
        os.unlink("app")
        stacks = [stack for stack in self.folded() if any(frame.startswith("app+") for frame in stack)]
        self.assertEqual({sum(frame.startswith("app+") for frame in stack) for stack in stacks}, {1})
        self.assertTrue(all(stack[1].startswith("app+") for stack in stacks))

    def test_the_parts_of_a_rotated_recording(self):
        self.build()
        # A rotation in the middle of an exec can put its records into the two files in the wrong order.
        started = "while [ -e /proc/$! ] && ! { grep -q app /proc/$!/comm && grep -q libc.so /proc/$!/maps; }; do :; done"
        Path("run").write_text(f"#!/bin/sh\n./app & {started}; sleep 0.05; kill -USR2 $PPID; wait; ./app\n")
        os.chmod("run", 0o755)
        for options in ([], ["-z"]):
            with self.subTest(options):
                self.record(support.perfs()[0], "dwarf", "-e", "cpu-clock:u", "--switch-output", *options, command="./run")
                parts = sorted(Path().glob("in.data.*"))
                self.assertEqual(len(parts), 2)
                stacks = self.folded(*parts, "--no-inline", "--comm", "app")
                self.assert_whole(stacks)
                self.assertEqual([stack for stack in stacks if stack[-1] == "[unknown]"], [])
                if not options:
                    counts = [len(self.perf(support.perfs()[0], "script", part, "-F", "tid").splitlines()) for part in parts]
                    self.assertEqual(self.folded(*parts).total(), sum(counts))
                for part in parts:
                    part.unlink()


class MadeChains(exported.TestCase):
    """Kinds of chain that a virtual machine cannot record."""

    def start(self, r):
        build_id, offsets = exported.assemble("app", [b"padding", b"main", b"middle", b"leaf"])
        r.records = [r.kernel(), r.exec(7, 900), r.mmap2(self.home / "app", build_id, start=exported.START)]
        return [exported.START + offsets[name] + 4 for name in (b"leaf", b"middle", b"main")]

    def test_the_call_stack_of_the_lbr(self):
        r = Made(sample_types=(BASIC | pd.CALLCHAIN | BRANCHES,), branch_type=1 | 1 << 11 | 1 << 17)
        leaf, middle, main = self.start(r)
        r.records.append(r.hit(leaf, 2000, rest=r.words(3, pd.CONTEXT_USER, leaf, 0xBAD, 2, 0, middle, leaf - 4, 0, main, middle - 4, 0)))
        r.write("in.data")
        self.assertEqual(self.assert_as_perf(self.script(support.perfs()[0])), {("app", "main", "middle", "leaf"): 1})

    @unittest.skipUnless(os.environ.get("PERF_LATEST"), "older perfs do not know them")
    def test_deferred_chains(self):
        r = Made(sample_types=(BASIC | pd.CALLCHAIN,), more_flags=(38, 39))
        chain = self.start(r)
        r.records.append(r.hit(TEXT + 8, 2000, misc=pd.KERNEL, rest=r.words(4, CONTEXT_KERNEL, TEXT + 8, CONTEXT_DEFERRED, 1)))
        r.records.append(r.record(DEFERRED, pd.USER, r.words(1, 3, *chain) + r.trailer(7, 2001)))
        r.write("in.data")
        ((stack, samples),) = self.folded().items()
        self.assertEqual((stack[:-1], samples), (("app", "main", "middle", "leaf"), 1))
        self.assertEqual([stack[:-1] for stack in names_of(self.script(os.environ["PERF_LATEST"]))], [stack[:-1]])


class Arm64(exported.TestCase):
    """The samples are those of a real run under QEMU, which signs return addresses."""

    def sample(self, *flags):
        common = ["--target=aarch64-linux-gnu", "-O2", "-static", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=0x" + support.ID_A.hex()]
        command = ["clang", *common, "-fasynchronous-unwind-tables", "-Wl,-z,separate-loadable-segments", *flags, "-xc", "-", "-o", "app"]
        subprocess.run(command, input=ARM64, text=True, check=True)
        output = subprocess.check_output(["qemu-aarch64", "-cpu", "max", "./app", "room" * 256])
        return struct.unpack_from("<33Q", output), output[33 * 8 :]

    def export(self, fields, mask, ip, rest):
        r = Made(sample_types=(BASIC | pd.CALLCHAIN | fields,), registers=mask)
        r.features[pd.F_ARCH] = r.string("aarch64")
        sample = r.hit(ip, 2000, rest=rest)
        r.records = [r.exec(7, 900), r.mmap2(self.home / "app", support.ID_A, start=0x200000, size=0x100000), sample]
        return self.folded(r.write("in.data"))

    def test_dwarf(self):
        for flags in ["-fomit-frame-pointer"], ["-mbranch-protection=pac-ret"], ["-mbranch-protection=pac-ret+leaf+b-key"]:
            with self.subTest(flags):
                registers, stack = self.sample(*flags)
                signed = [word for (word,) in struct.iter_unpack("<Q", stack[:400]) if word >> 48 and word % 2**48 >> 20 == 2]
                self.assertEqual(bool(signed), "pac" in flags[0])
                rest = struct.pack("<QQ33QQ", 0, 2, *registers, len(stack)) + stack + struct.pack("<Q", len(stack))
                stacks = self.export(REGISTERS | STACK, 2**33 - 1, registers[32], rest)
                self.assertEqual(stacks, {("app", "_start", "top", "middle", "leaf"): 1})

    def test_the_caller_of_a_leaf_is_in_the_link_register(self):
        registers, stack = self.sample("-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
        chain, record = [pd.CONTEXT_USER, registers[32]], registers[29]
        for _ in range(2):
            record, caller = struct.unpack_from("<QQ", stack, record - registers[31])
            chain.append(caller)
        stacks = self.export(REGISTERS, 1 << 30, registers[32], struct.pack("<Q4QQQ", 4, *chain, 2, registers[30]))
        self.assertEqual(stacks, {("app", "_start", "top", "middle", "leaf"): 1})


if __name__ == "__main__":
    support.main()
