# SPDX-License-Identifier: GPL-2.0-only
"""Names that stock perf would miss or get wrong reach it through a symbol file, here and from a bundle."""

import collections
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import support
import truth

# Each thread name says which function runs under it.
PROGRAM = r"""
#include <sys/prctl.h>
#include <time.h>
__asm__(".text\n.globl no_size\n.type no_size, @function\nno_size: ret");
static __attribute__((noinline)) void local(void) { for (volatile int i = 0; i < 300000; i++); }
__attribute__((noinline)) void exported(void) { for (volatile int i = 0; i < 300000; i++); }
int main(void)
{
    for (prctl(PR_SET_NAME, "local"); clock() < 60000;) local();
    for (prctl(PR_SET_NAME, "exported"); clock() < 120000;) exported();
}
"""
# Some CPUs hardly ever stop in a stub. So its slot in the GOT is made to lead back to it.
STUBS = r"""
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
int one(void), two(void), three(void);
static void end(int number) { _exit(0); }
int main(void)
{
    char *stub, *jump;

    one(), three();
    __asm__("lea two@PLT(%%rip), %0" : "=r"(stub));
    jump = memmem(stub, 16, "\xff\x25", 2);
    *(char **)(jump + 6 + *(int *)(jump + 2)) = stub;
    signal(SIGVTALRM, end);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 150000}, 0);
    two();
}
"""
JIT = r"""
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>
static const uint8_t loop[16] = {0xb9, 0, 0, 8, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
static uint8_t *memory;
static int dump;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void run(int slot, const char *name)
{
    mprotect(memory, 4096, PROT_READ | PROT_WRITE);
    memcpy(memory + 16 * slot, loop, 16);
    mprotect(memory, 4096, PROT_READ | PROT_EXEC);
    prctl(PR_SET_NAME, name);
    for (clock_t end = clock() + 40000; clock() < end;)
        ((void (*)(void))(memory + 16 * slot))();
}

static void load(int slot, uint64_t index, const char *name)
{
    uint64_t at = (uintptr_t)memory + 16 * slot, record[11] = {88ull << 32, now(), getpid(), at, at, 16, index};
    strcpy((char *)&record[7], name);
    write(dump, record, sizeof(record));
    run(slot, name);
}

static void move(int from, int to, uint64_t index, const char *name)
{
    uint64_t old = (uintptr_t)memory + 16 * from, new = (uintptr_t)memory + 16 * to;
    uint64_t record[8] = {64ull << 32 | 1, now(), getpid(), new, old, new, 16, index};
    write(dump, record, sizeof(record));
    run(to, name);
}

int main(void)
{
    uint64_t header[5] = {1ull << 32 | 0x4a695444, 62ull << 32 | 40, (uint64_t)getpid() << 32, now()};
    char path[32];

    sprintf(path, "jit-%d.dump", getpid());
    dump = open(path, O_RDWR | O_CREAT, 0644);
    write(dump, header, sizeof(header));
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
    memory = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    load(0, 1, "first");
    load(1, 2, "steady");
    load(0, 3, "second");
    run(1, "steady");
    run(0, "second");
    load(2, 4, "moved");
    move(2, 0, 4, "moved");
}
"""
UNKNOWN = "[unknown]"


def shell(line):
    subprocess.run(line, shell=True, check=True)


class SymbolFiles(support.TestCase):
    def build(self, source, options=""):
        Path("app.c").write_text(source)
        shell(f"cc -w -fno-toplevel-reorder -Wl,--build-id app.c -o app {options}")

    def build_targets_of_stubs(self):
        Path("library.c").write_text("".join(f"int {name}(void) {{ return 0; }}" for name in ("one", "two", "three")))
        shell("cc -shared library.c -o library.so")

    def record(self, *options):
        """The oldest perf records, so that all can read it."""
        path = f"{Path(support.perfs()[0]).parent}:{os.environ['PATH']}"
        support.settle()
        arguments = ["record", "-q", "-e", "cpu-clock:u", "-F", "4999", *options, "./app"]
        self.run_tool(*arguments, env=os.environ | {"PATH": path})
        for file in [*self.home.glob("app*"), *self.home.glob("jit-*.dump")]:
            file.unlink()

    def check_perf(self, perf, expected, *arguments):
        shown = collections.defaultdict(collections.Counter)
        for line in self.perf(perf, "script", *arguments, "-F", "comm,ip,sym").splitlines():
            thread, _, name = line.split(maxsplit=2)
            shown[thread][name] += 1
        for thread, name in expected.items():
            self.assertGreater(shown[thread][name], 0.9 * shown[thread].total(), (perf, shown))
            self.assertLessEqual(set(shown[thread]) & {*expected, "no_size"}, {name}, (perf, shown))
        return 1 - sum(names[UNKNOWN] for names in shown.values()) / sum(names.total() for names in shown.values())

    def assert_cache_is_steady(self):
        """A recorder keeps the same files again for each part, and then reads its own symbol files."""
        sizes = []
        for _ in range(3):
            self.run_tool("fix", "--cache")
            sizes.append(sum(copy.stat().st_size for copy in Path(".debug/[content]").iterdir()))
        self.assertEqual(sizes[1], sizes[2])

    def assert_names(self, **expected):
        """Each keyword is the name of a thread, and its value what perf must show for that."""
        names = json.loads(self.run_tool("archive", "--json", "-o", "bundle.tar").stdout)["names"]
        for perf in support.perfs():
            self.check_perf(perf, expected, "perf.data")
        self.assert_cache_is_steady()
        shutil.rmtree(".debug")
        shell("mkdir bundle && tar -xf bundle.tar -C bundle")
        for perf in support.perfs():
            share = self.check_perf(perf, expected, "bundle/perf.data", "--symfs", str(self.home / "bundle"))
            self.assertAlmostEqual(share, names["kept"] / names["samples"], delta=0.02)

    def test_minidebuginfo_adds_to_the_exported_symbols(self):
        self.build(PROGRAM, "-Wl,--export-dynamic-symbol=exported")
        shell("objcopy --only-keep-debug app app.mini && objcopy -S --keep-symbol=local app.mini && xz app.mini")
        shell("objcopy -S --add-section .gnu_debugdata=app.mini.xz app")
        self.record()
        self.assert_names(local="local", exported="exported")

    def test_static_program_with_a_debug_file(self):
        self.build(PROGRAM, "-static")
        shell("objcopy --only-keep-debug app app.debug && objcopy -S --add-gnu-debuglink=app.debug app")
        self.record()
        self.assert_names(local="local", exported="exported")

    def test_exported_symbol_with_no_size_before_stripped_code(self):
        self.build(PROGRAM, "-s -rdynamic")
        self.record()
        self.assert_names(local=UNKNOWN, exported="exported")

    def test_symbol_with_no_size_in_a_partly_stripped_program(self):
        self.build(PROGRAM, "-Wl,-x")
        self.record()
        self.assert_names(local=UNKNOWN, exported="exported")

    def test_debug_file_of_a_partly_stripped_program(self):
        self.build(PROGRAM, "-g")
        shell("objcopy --only-keep-debug app app.debug && objcopy -g -x --add-gnu-debuglink=app.debug app")
        self.record()
        self.assert_names(local="local", exported="exported")

    def test_stubs(self):
        self.need_x86_64()
        self.build_targets_of_stubs()
        for options in ("", "-s"):
            with self.subTest(options):
                shell("rm -rf .debug bundle")
                self.build(STUBS, f"./library.so -Wl,-z,lazy {options}")
                (init_size,) = (size for _, size, name in truth.code_sections("app") if name == ".init")
                self.record()
                # perf stretches _init over the stubs that follow it. A sample can also be in the true _init.
                for perf in support.perfs():
                    offsets = re.findall(r" _init\+(\w+)", self.perf(perf, "script", "perf.data", "-F", "ip,sym,symoff"))
                    self.assertEqual({offset for offset in offsets if int(offset, 16) >= init_size}, set(), perf)
                self.assert_names(app="two@plt")

    def test_a_program_with_no_id_is_kept_once_beside_its_symbol_file(self):
        self.need_x86_64()
        self.build_targets_of_stubs()
        self.build(STUBS, "./library.so -Wl,-z,lazy,--build-id=none")
        # The copy has another ELF header, and its .symtab is mended.
        symtab = re.search(r"SYMTAB +\w+ (\w+) (\w+)", truth.output("readelf", "-SW", "app"))
        start, size = (int(field, 16) for field in symtab.groups())
        program = support.content("app")
        self.record()
        copies = [support.content(copy) for copy in Path(".debug/[content]").iterdir()]
        for piece in program[64:start], program[start + size :]:
            self.assertEqual(sum(piece in copy for copy in copies), 1)
        self.assert_names(app="two@plt")

    def need_x86_64(self):
        if os.uname().machine != "x86_64":
            self.skipTest("the program has code for x86-64")

    def record_jit(self, *options):
        self.need_x86_64()
        self.build(JIT)
        self.record(*options)

    def test_jitdump_names_each_sample_by_its_time(self):
        self.record_jit("-k", "mono")
        self.assert_names(first="first", second="second", steady="steady", moved="moved")

    def test_jitdump_on_another_clock_leaves_a_reused_address_unnamed(self):
        self.record_jit()
        self.assert_names(first=UNKNOWN, second=UNKNOWN, steady="steady")


if __name__ == "__main__":
    support.main()
