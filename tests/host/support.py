# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of report, fix and record share."""

import contextlib
import ctypes
import fcntl
import functools
import json
import mmap
import os
import re
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from perfdata import Recording

BUILDIDCTL = os.path.abspath(os.environ["BUILDIDCTL"])
SKIP = 77
FS_IOC_GETVERSION = 0x80007601 | struct.calcsize("l") << 16
ID_A, ID_B = bytes(range(0xA0, 0xB4)), bytes(range(0x10, 0x24))
PROGRAM = """
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) void NAME(void) { for (volatile int i = 0; i < 300000; i++); }
int main(int argc, char **argv)
{
    /* The first argument is the CPU time to spend, the second the time to sleep before, in ms. */
    if (argc > 2)
        usleep(atoi(argv[2]) * 1000);
    while (clock() < (argc > 1 ? atoi(argv[1]) : 30) * 1000L)
        NAME();
}
"""
workshop = tempfile.TemporaryDirectory()


def perfs():
    """The judges: those that ./dev test provides, or else the one in $PATH."""
    named = [os.environ[name] for name in ("PERF_6_1", "PERF_LATEST") if os.environ.get(name)]
    return named or list(filter(None, [shutil.which("perf")]))


def main(reason_to_skip=None):
    if not perfs():
        reason_to_skip = "there is no perf"
    if reason_to_skip:
        print("Skipped:", reason_to_skip)
        sys.exit(SKIP)
    unittest.main()


@functools.cache
def compiled(build_id):
    """A program whose hot function is named after the first byte of its ID."""
    path = f"{workshop.name}/{build_id.hex()}.elf"
    flags = [f"-DNAME=spin_{build_id[:1].hex()}", "-Wl,--build-id=" + (f"0x{build_id.hex()}" if build_id else "none")]
    subprocess.run(["cc", "-xc", "-", "-o", path, *flags], input=PROGRAM, text=True, check=True)
    # For other lengths, ld leaves out padding that readelf insists on.
    if len(build_id) % 4 == 0:
        notes = subprocess.check_output(["readelf", "-n", path], text=True)
        assert re.findall(r"Build ID: (\w+)", notes) == ([build_id.hex()] if build_id else [])
    return path


def hide_notes(path):
    """Turns each PT_NOTE of a 64-bit program into a PT_NULL."""
    data = bytearray(Path(path).read_bytes())
    first, size, count = struct.unpack_from("=32xQ14xHH", data)
    for at in range(first, first + size * count, size):
        if struct.unpack_from("I", data, at) == (4,):
            struct.pack_into("I", data, at, 0)
    Path(path).write_bytes(data)
    settle()


def identity(path):
    """(major, minor, inode, generation), as the kernel would record them."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ):
        line = next(text for text in Path("/proc/self/maps").read_bytes().splitlines() if text.endswith(bytes(path)))
        try:
            (generation,) = struct.unpack_from("I", fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8)))
        except OSError:
            generation = 0
    _, _, _, device, inode, *_ = line.split()
    return *(int(number, 16) for number in device.split(b":")), int(inode), generation


@contextlib.contextmanager
def watch_opens(path):
    """Gives a function that says whether `path` has been opened and closed. O_PATH does not count."""
    libc, in_close = ctypes.CDLL(None), 0x18
    with open(libc.inotify_init()) as events:
        assert libc.inotify_add_watch(events.fileno(), os.fsencode(path), in_close) >= 0
        yield lambda: bool(select.select([events], [], [], 0)[0])


def patched(data, offset, layout, *values):
    """A copy of `data` with little-endian values written at the offset."""
    data = bytearray(data)
    struct.pack_into("<" + layout, data, offset, *values)
    return bytes(data)


def settle():
    """Lets the clock that stamps files move on."""
    time.sleep(0.025)


class TestCase(unittest.TestCase):
    """Runs in a directory of its own, which is also its home, with no daemon."""

    maxDiff = None

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp"))).resolve()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.home)
        os.environ.update(HOME=str(self.home), DEBUGINFOD_URLS="")

    def program(self, name="app", build_id=ID_A):
        """Writes in place if the file exists."""
        shutil.copy(compiled(build_id), self.home / name)
        settle()
        return self.home / name

    def command(self, *arguments):
        return [BUILDIDCTL, "--socket", str(self.home / "no-daemon"), *map(str, arguments)]

    def run_tool(self, *arguments, status=0, **options):
        result = subprocess.run(self.command(*arguments), capture_output=True, timeout=120, check=False, **options)
        result.stderr = result.stderr.decode()
        if status is not None:
            self.assertEqual(result.returncode, status, result.stderr)
        return result

    def report(self, path="in.data", *options):
        return json.loads(self.run_tool("report", "--json", "-i", path, *options).stdout)

    def fix(self, *options, source="in.data", target="out.data"):
        """Also checks that a second run changes nothing."""
        result = json.loads(self.run_tool("fix", "--json", "-i", source, "-o", target, *options).stdout)
        once = content(target)
        again = json.loads(self.run_tool("fix", "--json", "-i", target, *options).stdout)
        self.assertEqual(again["fixed"], 0)
        self.assertTrue(content(target) == once, "the second run changed the file")
        return result

    def assert_left(self, result, *reasons):
        self.assertEqual((result["fixed"], [row["reason"] for row in result["unfixed"]]), (0, list(reasons)))

    def perf(self, perf, verb, path, *options):
        """perf can exit 0 after it has failed, so its complaints count too."""
        with open(path if Path(path).is_file() else os.devnull, "rb") as file:
            is_pipe = file.read(16)[8:] in (struct.pack("<Q", 16), struct.pack(">Q", 16))
            os.lseek(file.fileno(), 0, os.SEEK_SET)
            command = [perf, verb, "-f", "-i", "-" if is_pipe else path, *options]
            result = subprocess.run(command, stdin=file, capture_output=True, timeout=120, check=False)
        complaints = result.stderr.decode(errors="replace")
        # What newer versions say to the mark that ends the features in every pipe of 6.1.
        complaints = re.sub("Invalid HEADER_CPU_DOMAIN_INFO.*", "", complaints)
        self.assertEqual(result.returncode, 0, complaints)
        self.assertNotRegex(complaints, "(?i)failed to process|corrupt|unexpected|couldn't decompress|invalid")
        return result.stdout.decode(errors="replace")

    def perf_ids(self, perf, recording, path):
        """The ID that perf shows for each mapping of `path`, or None."""
        text = self.perf(perf, "script", recording, "--show-mmap-events", "-F", "pid")
        lines = re.findall(rf"PERF_RECORD_MMAP.*?(?:<(\w+)>)?\]: \S+ {re.escape(str(path))}$", text, re.MULTILINE)
        return [bytes.fromhex(found) or None for found in lines]

    def perf_samples(self, perf, recording):
        return self.perf(perf, "script", recording, "-F", "pid,ip,sym,dso").splitlines()


class AppTestCase(TestCase):
    """Has a program, and makes a sound recording of it for the test to damage."""

    def setUp(self):
        super().setUp()
        self.app = self.program()

    def good(self, **options):
        r = Recording(**options)
        r.records = [r.mmap2(self.app, identity(self.app))] + [r.sample(0x11000, when=2000 + i) for i in range(9)]
        return r


def content(path):
    path = Path(path)
    if path.is_file():
        return path.read_bytes()
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}
