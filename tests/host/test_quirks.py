# SPDX-License-Identifier: GPL-2.0-only
"""Odd recordings that some perf reads. Each is repaired, and perf sees the same samples afterwards."""

import struct
import subprocess
from pathlib import Path

import perfdata as pd
import support
from perfdata import Parsed
from support import ID_A, ID_B, content, patched

FIRST_ATTR = 104 + 8


def slot(data, number):
    """Where the feature table has its entry for a feature."""
    before = int.from_bytes(data[72:104], "little") & (1 << number) - 1
    return sum(struct.unpack_from("<QQ", data, 40)) + 16 * before.bit_count()


class Quirks(support.AppTestCase):
    def script(self, perf, path, *options):
        command = [perf, "script", "-f", "-i", path, "-F", "pid,ip", *options]
        return subprocess.run(command, capture_output=True, timeout=120, check=False)

    def readers(self, path):
        """Gives each perf that reads the file, be it with complaints, and the samples that it shows."""
        for perf in support.perfs():
            result = self.script(perf, path)
            if result.returncode == 0:
                yield perf, result.stdout.splitlines()

    def check(self, data, warning=None, samples=9):
        Path("in.data").write_bytes(bytes(data))
        said = self.run_tool("fix", "--trust-path", "-i", "in.data", "-o", "out.data").stderr
        self.assertRegex(said, rf"\A[^\n]*warning: in.data: [^\n]*{warning}" if warning else r"\A\Z")
        self.assertEqual(len(said.splitlines()), len(set(said.splitlines())))
        self.assertEqual(self.fix("--trust-path")["fixed"], 1)
        self.assertEqual(self.report("out.data")["records"]["sample"], samples)
        before, after = dict(self.readers("in.data")), dict(self.readers("out.data"))
        self.assertIn(samples, map(len, before.values()), "no perf reads the input")
        self.assertEqual({perf: after.get(perf) for perf in before}, before)
        for perf in before:
            self.assertIn(f"<{ID_A.hex()}>".encode(), self.script(perf, "out.data", "--show-mmap-events").stdout)

    def test_a_compressed_stream_that_ends_inside_a_record(self):
        for pipe, cut in ((False, 3), (False, 36), (True, 12)):
            with self.subTest(pipe=pipe, cut=cut):
                r = self.good(chunk_type=pd.COMPRESSED, pipe=pipe)
                r.records[-1] = r.records[-1][:-cut]
                self.check(r, "the last compressed record is not whole", samples=8)
                self.assertEqual(sum(size for _, size in Parsed("out.data").chunks), len(b"".join(r.records)))

    def test_the_padded_table_of_perf_6_12(self):
        r = self.good()
        rows = [("/opt/one", ID_B, pd.USER, pd.NO_PID), ("[vdso]", ID_B[:16], pd.USER, pd.NO_PID)]
        r.features[pd.F_BUILD_ID] = b"".join(r.table_row(*row) + bytes(36) for row in rows)
        self.check(r)
        Path("out.pipe").write_bytes(self.run_tool("fix", "-i", "in.data", "-o", "-").stdout)
        self.assertEqual(Parsed("out.pipe").table[:2], rows)

    def test_a_table_that_cannot_be_read_stays(self):
        r = self.good()
        before_2_6_35 = r.record(0, pd.KERNEL, ID_B + bytes(4) + pd.padded(b"[kernel.kallsyms]", 64))
        for table in (r.table_row("/opt/one", ID_B, pd.USER, pd.NO_PID) + b"rest", before_2_6_35):
            r.features[pd.F_BUILD_ID] = table
            self.check(r, "feature 2 cannot be read")
            self.assertEqual(Parsed("out.data").features[pd.F_BUILD_ID], table)

    def test_a_feature_that_cannot_be_read_stays(self):
        for number in (pd.F_RELEASE, pd.F_CMDLINE, pd.F_COMPRESSED):
            with self.subTest(number):
                r = self.good()
                r.features[number] = r.pack("II", 5, 1000)
                self.check(r, f"feature {number} cannot be read")
                self.assertEqual(Parsed("out.data").features[number], r.features[number])

    def test_features_that_are_not_whole(self):
        r = self.good()
        data = bytes(r)
        for name, bad, lost in (
            ("the last is cut", data[:-1], {pd.F_CLOCK}),
            ("the table is cut", data[: slot(data, pd.F_CPUS) + 3], set(r.features)),
            ("one lies beyond the end", patched(data, slot(data, pd.F_CLOCK), "Q", 1 << 40), {pd.F_CLOCK}),
        ):
            with self.subTest(name):
                self.check(bad, "is not whole")
                kept = Parsed("out.data").features.keys() - {pd.F_CMDLINE, pd.F_BUILD_ID}
                self.assertEqual(kept, r.features.keys() - lost - {pd.F_CMDLINE})

    def test_compressed_records_that_lost_their_feature(self):
        Path("in.data").write_bytes(bytes(self.good(chunk_type=pd.COMPRESSED))[:-30])
        self.fix("--trust-path")
        for perf in support.perfs():
            self.assertEqual(len(self.perf_samples(perf, "out.data")), 9)

    def test_odd_attributes(self):
        data = bytes(self.good())
        for name, odd in (
            ("the header leaves the list of IDs out of their size", patched(data, 16, "Q", 128)),
            ("an empty list of IDs lies anywhere", patched(data, FIRST_ATTR + 128, "QQ", 1 << 40, 0)),
        ):
            with self.subTest(name):
                self.check(odd)

    def test_malformed_records_stay(self):
        r = self.good()
        whole = r.mmap2("/opt/another/program", (8, 1, 2, 3), start=0x50000)
        for name, odd in (
            ("no trailer", r.record(pd.MMAP2, pd.USER, whole[8:-16])),
            ("no end of the path", whole.replace(b"program\0\0\0\0", b"programming")),
            ("a short LOST_SAMPLES", r.record(pd.LOST_SAMPLES, 0)),
            ("a short COMM", r.record(pd.COMM, 0, r.pack("II8s", 9, 9, b"name"))),
        ):
            with self.subTest(name):
                r = self.good()
                r.records += [odd, odd]
                self.check(r, "is malformed")
                self.assertEqual([found.data for found in Parsed("out.data").records[-2:]], [odd, odd])

    def test_a_chunk_that_is_larger_than_the_ring(self):
        r = self.good(chunk_type=pd.COMPRESSED, chunk_size=5000)
        r.records += r.records[1:] * 20
        self.assertEqual(self.report(r.write("in.data"))["records"]["sample"], 189)

    def test_a_directory_with_something_else_in_it(self):
        r = self.good(features={pd.F_DIRECTORY: struct.pack("<Q", 1)})
        Path("in/data.1").mkdir(parents=True)
        Path("in/data.0").write_bytes(r.body(r.records))
        r.records = r.records[1:2]
        r.write("in/data")
        self.assertIn("data.1 is not a regular file", self.run_tool("fix", "-i", "in").stderr)
        for perf in support.perfs():
            self.assertEqual(self.perf_ids(perf, "in", self.app), [ID_A])
        self.assertEqual(content("in").keys(), {"data", "data.0"})


support.main()
