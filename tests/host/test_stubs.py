# SPDX-License-Identifier: GPL-2.0-only
"""With our cache or a bundle, perf shows no wrong name anywhere in a PLT. objdump and nm are the judges."""

import os
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import sampled
import support
import truth
from made import CONTEXT_KERNEL
from perfdata import CALLCHAIN, CONTEXT_USER, IP, KERNEL, PERIOD, TID, TIME, Recording

# Calls of a function that is picked at run time go through stubs too, whose relocations come last.
SOURCE = """
#include <stdlib.h>
#include <unistd.h>
static int plain(void) { return 0; }
static void *pick(void) { return plain; }
#define PICKED(name) __attribute__((ifunc("pick"), visibility("hidden"))) int name(void);
PICKED(first) PICKED(second) PICKED(third)
int main(void) { return getpid() + first() + getuid() + second() + getgid() + third() + rand() + getppid() + nice(0); }
"""
SPLIT = "&& objcopy --only-keep-debug app app.debug && objcopy -S --add-gnu-debuglink=app.debug app"
BUILDS = {
    "with symbols": "",
    "with DWARF": "-g",
    "with a debug file": f"-g {SPLIT}",
    "a library": "-g -shared -fPIC",
    "a stripped library": "-s -shared -fPIC",
    "32 bits": "-g -shared -fPIC -m32",
    "with landing pads": "-g -Wl,-z,ibtplt",
    "gold": "-g -fuse-ld=gold",
    "lld": "-g -fuse-ld=lld",
    "a stripped library from lld": "-s -shared -fPIC -fuse-ld=lld",
}
NO_NAME = re.compile(r"\[unknown\]|\.plt|offset_\w+@plt")
KERNEL_ADDRESS = 0xFFFFFFFF81000000


def addresses_in(path, sections=r"\.(i?plt|init|fini).*"):
    rows = [row for row in truth.code_sections(path) if re.fullmatch(sections, row[2])]
    return [address for start, size, _ in rows for address in range(start, start + size, 8)]


def offset_of(path, address):
    return next(address - base + offset for offset, base, size in truth.code_segments(path) if 0 <= address - base < size)


def functions_of(path):
    return truth.functions(f"{path}.debug" if os.path.exists(f"{path}.debug") else truth.installed_debug_file(path))


def right_names(path, address):
    """A stub of a function that is picked at run time is "@plt". objdump has no label for those of lld."""
    starts = {name: start for start, _, name in truth.code_sections(path)}
    # With landing pads a stub has two halves, and objdump labels the one in .plt.sec.
    if ".plt.sec" in starts and address in addresses_in(path, r"\.plt")[2:]:
        address += starts[".plt.sec"] - starts[".plt"] - 16
    unlabelled = {"@plt"} if address in addresses_in(path, r"\.iplt") else set()
    return functions_of(path).at(address) | truth.stubs(path).at(address) | unlabelled


class Stubs(sampled.TestCase):
    def build(self, name, options):
        """The judges remember each path, so every build has its own."""
        directory = self.home / name.replace(" ", "-")
        directory.mkdir()
        (directory / "source.c").write_text(SOURCE)
        subprocess.run(f"cc -w -Wl,--build-id source.c -o app {options}", shell=True, cwd=directory, check=True)
        return str(directory / "app")

    def sample(self, path, addresses, in_kernel=False):
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", truth.output("readelf", "-n", path))[1])
        r = Recording(sample_types=(IP | TID | TIME | PERIOD | CALLCHAIN * in_kernel,))
        r.records = [r.mmap2(path, build_id, start=sampled.START, size=1 << 24)]
        for ip in (sampled.START + offset_of(path, address) for address in addresses):
            chain = (CONTEXT_KERNEL, KERNEL_ADDRESS, CONTEXT_USER, ip)
            r.records.append(r.sample(KERNEL_ADDRESS, misc=KERNEL, chain=chain) if in_kernel else r.sample(ip))
        r.write("in.data")

    def shown(self, perf, *arguments):
        rows = map(str.split, self.perf(perf, "script", *arguments, "-F", "ip,sym", "--no-inline").splitlines())
        return [row[1] for row in rows if row and int(row[0], 16) != KERNEL_ADDRESS]

    def check(self, path, addresses, **options):
        """Removes the file, and returns the names that every perf shows."""
        right = [right_names(path, address) for address in addresses]
        labels = {name for _, _, name in truth.stubs(path).rows}
        self.sample(path, addresses, **options)
        self.run_tool("fix", "--cache", "in.data")
        for file in Path(path).parent.glob("app*"):
            file.unlink()
        self.unpack()
        sources = (["in.data"], ["profile/perf.data", "--symfs", str(self.home / "profile")])
        results = [self.shown(perf, *source) for perf in support.perfs() for source in sources]
        for shown in results:
            # perf may know more of such a stub than objdump, but must not take the label of another.
            plain = ["@plt" if name.endswith("@plt") and name not in labels else name for name in shown]
            rows = zip(shown, plain, right, strict=True)
            self.assertEqual([row for row in rows if row[1] not in row[2] and not NO_NAME.fullmatch(row[0])], [])
        return set.intersection(*map(set, results))

    def test_each_layout(self):
        for name, options in BUILDS.items():
            with self.subTest(name):
                path = self.build(name, options)
                self.assertIn("getuid@plt", self.check(path, addresses_in(path)))

    def test_the_c_library(self):
        path = str(shutil.copy(truth.output("cc", "-print-file-name=libc.so.6").strip(), self.home / "app"))
        self.assertIn("calloc@plt", self.check(path, addresses_in(path)))

    def test_a_sample_in_the_header_alone(self):
        for name, options in BUILDS.items():
            with self.subTest(name):
                path = self.build(name, options)
                self.check(path, addresses_in(path, r"\.plt")[:1])

    def test_stubs_that_the_kernel_has_interrupted(self):
        path = self.build("app", "-g")
        self.assertIn("getuid@plt", self.check(path, addresses_in(path), in_kernel=True))

    def test_lines_stay_and_the_cache_is_steady(self):
        for name in ("with DWARF", "with a debug file"):
            with self.subTest(name):
                path = self.build(name, BUILDS[name])
                self.sample(path, [*addresses_in(path), next(row[0] for row in functions_of(path).rows if row[2] == "main")])
                states = []
                for _ in range(3):
                    self.run_tool("fix", "--cache", "in.data")
                    states.append({copy.name for copy in Path(".debug/[content]").iterdir()})
                self.assertEqual(states, states[:1] * 3)
                for file in Path(path).parent.glob("app*"):
                    file.unlink()
                # The latest perf shows no lines from its cache.
                self.assertIn("source.c:8", self.perf(support.perfs()[0], "script", "in.data", "-F", "ip,sym,srcline"))

    def test_damaged_section_headers_do_no_harm(self):
        path = self.build("app", "-g")
        self.sample(path, addresses_in(path))
        good, generator = Path(path).read_bytes(), random.Random(1)
        (table,) = struct.unpack_from("40xQ", good)
        for _ in range(60):
            data = bytearray(good)
            for at in generator.sample(range(table, len(good)), 20):
                data[at] = generator.choice((0, 1, 0xFF, generator.randrange(256)))
            Path(path).write_bytes(data)
            shutil.rmtree(".debug", ignore_errors=True)
            self.run_tool("fix", "--cache", "in.data", "-o", "out.data")
            self.assertEqual(Path(path).read_bytes(), data)


if __name__ == "__main__":
    support.main()
