# SPDX-License-Identifier: GPL-2.0-only
"""The functions that we find in a binary, judged by nm and objdump."""

import os
import random
import re
import subprocess
from pathlib import Path

import support
import truth

SYMBOL_FILE_OF = os.environ["SYMBOL_FILE_OF"]
GO_FOLDERS = filter(None, os.environ.get("GO_VARIANTS", "").split(":"))
GO_VARIANTS = [path for folder in GO_FOLDERS for path in Path(folder).iterdir()]

CALLS = "int puts(const char *), getpid(void), abs(int); int run(void) { return puts(0) + abs(getpid()); }"
NO_SIZES = r"""
__asm__(".text\n.globl bare, ruled, label\n.type bare, @function\n.type ruled, @function\n"
        "ruled: .cfi_startproc\n.fill 16, 1, 0x90\n.cfi_endproc\n"
        "bare: .fill 16, 1, 0x90\n");
static __attribute__((used)) void local(void) { __asm__("nop\nlabel: nop"); }
void last(void) {}
"""
ALIASES = """
#define ALIAS(name, target, ...) void name(void) __attribute__((alias(#target), __VA_ARGS__));
void strong(void) {}
ALIAS(weak_and_longer, strong, weak)
void __underscores(void) {}
ALIAS(_few, __underscores)
void brief(void) {}
ALIAS(longer_name, brief)
static void local_and_longer(void) {}
ALIAS(global, local_and_longer)
"""


class Functions(support.TestCase):
    def library(self, source, *options):
        command = ["cc", "-xc", "-", "-shared", "-fPIC", "-fno-builtin", "-nostdlib", "-o", "lib.so", *options]
        subprocess.run(command, input=source, text=True, check=True)
        return "lib.so"

    def listed(self, path, *options):
        rows = re.findall(r"(?m)^(\w+) (?:(\w\w+) )?[TtW] (.*)", truth.output("nm", "-S", *options, path))
        return {name: (int(start, 16), int(size or "0", 16)) for start, size, name in rows}

    def found(self, path):
        subprocess.run([SYMBOL_FILE_OF, path, "symbols"], check=True)
        return self.listed("symbols")

    def stripped(self, path, *options):
        subprocess.run(["strip", *options, "-o", "stripped", path], check=True)
        return "stripped"

    def test_a_large_program(self):
        theirs, ours = self.listed(support.BUILDIDCTL), self.found(support.BUILDIDCTL)
        self.assertGreater(len(theirs), 500)
        # nm marks a weak thread-local variable as it does a weak function.
        code = truth.code_sections(support.BUILDIDCTL)
        in_code = {(at, size) for at, size in theirs.values() if any(0 <= at - row[0] < row[1] for row in code)}
        self.assertEqual({extent for extent in in_code if extent[1]} - set(ours.values()), set())

    def test_stubs_in_each_layout(self):
        for options in ([], ["-Wl,-z,now"], ["-Wl,-z,ibtplt"], ["-m32"], ["-m32", "-Wl,-z,ibtplt"]):
            with self.subTest(options):
                if os.uname().machine != "x86_64" and options[-1:] not in ([], ["-Wl,-z,now"]):
                    self.skipTest("this layout is x86's")
                path = self.library(CALLS, *options)
                labels = re.findall(r"(?m)^(\w+) <(\w+@plt)>:", truth.output("objdump", "-d", path))
                stubs = {name: start for name, (start, _) in self.found(self.stripped(path)).items() if "@" in name}
                self.assertEqual(len(labels), 3)
                self.assertEqual(stubs, {name: int(start, 16) for start, name in labels})

    def test_a_symbol_with_no_size_does_not_cover_stripped_code(self):
        path = self.library(NO_SIZES, "-fno-toplevel-reorder", "-fasynchronous-unwind-tables")
        theirs = self.listed(path)
        own = {name: (theirs[name][0], 16) for name in ("ruled", "bare")} | {"last": theirs["last"]}
        self.assertEqual(self.found(path), own | {"local": theirs["local"]})
        self.assertEqual(self.found(self.stripped(path, "-x", "-Nlabel")), own)
        self.assertEqual(set(self.found(self.stripped(path))), {"last"})

    def test_aliases(self):
        self.assertEqual(set(self.found(self.library(ALIASES))), {"strong", "_few", "longer_name", "global"})

    def test_stripped_go(self):
        if not GO_VARIANTS:
            self.skipTest("./dev test builds the Go programs")
        for path in GO_VARIANTS:
            with self.subTest(path):
                theirs = truth.functions(str(path))
                self.found(self.stripped(path))
                ours = truth.functions.__wrapped__("symbols")
                expected = [row for row in theirs.rows if re.fullmatch(r"(runtime|main)\.[\w.()*]+", row[2])]
                self.assertGreater(len(expected), 500)
                for start, size, name in expected:
                    if name not in ("runtime.text", "runtime.etext"):
                        self.assertEqual(ours.at(start) | ours.at(start + size - 1), {name.removesuffix(".abi0")})
                self.assertLessEqual({row[0] for row in ours.rows if "." in row[2]}, {row[0] for row in theirs.rows})

    def test_damaged_files_do_no_harm(self):
        good, generator = Path(self.library(CALLS + NO_SIZES)).read_bytes(), random.Random(1)
        places = [at for at in range(len(good)) if any(good[at - at % 16 : at - at % 16 + 16])]
        for _ in range(150):
            data = bytearray(good)
            for at in generator.sample(places, 12):
                data[at] = generator.choice((0, 1, 0x7F, 0xFF, generator.randrange(256)))
            Path("damaged").write_bytes(data)
            result = subprocess.run([SYMBOL_FILE_OF, "damaged", "symbols"], capture_output=True, check=False)
            self.assertIn((result.returncode, result.stderr), [(0, b""), (1, b"symbol-file-of: failed\n")])


if __name__ == "__main__":
    support.main()
