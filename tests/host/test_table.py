# SPDX-License-Identifier: GPL-2.0-only
"""The build ID table that a repair leaves."""

import re
import struct
import subprocess
from pathlib import Path

import perfdata as pd
import support
from perfdata import Parsed, Recording
from support import ID_A, ID_B, identity

STALE = bytes(range(0x50, 0x64))
GONE = (8, 1, 2, 3)


def row(path, build_id, mode=pd.USER, machine=pd.NO_PID):
    return (str(path), build_id, mode, machine)


class Table(support.TestCase):
    def setUp(self):
        super().setUp()
        self.app = self.program()

    def recording(self, **options):
        """It has one record to repair, so that fix writes."""
        r = Recording(**options)
        r.records = [r.mmap2(self.app, identity(self.app)), r.sample(0x11000)]
        return r

    def others(self, r, *options):
        """The rows of the repaired recording, but for that of the program."""
        r.write("in.data")
        self.fix(*options)
        table = Parsed("out.data").table
        table.remove(row(self.app, ID_A))
        return sorted(table)

    def listed(self, perf, path):
        return sorted(line.split() for line in self.perf(perf, "buildid-list", path).splitlines())

    def test_perf_lists_the_new_rows_in_every_format(self):
        stale = [row(self.app, STALE), row("[vdso]", ID_B[:16])]
        for options in ({}, {"pipe": True}, {"order": ">"}, {"chunk_type": pd.COMPRESSED}):
            for rows in ([], stale):
                with self.subTest(**options, rows=len(rows)):
                    r = self.recording(**options)
                    if rows:
                        r.table(*rows)
                    self.assertEqual(self.others(r), rows[1:])
                    Path("out.pipe").write_bytes(self.run_tool("fix", "-i", "in.data", "-o", "-").stdout)
                    self.assertEqual(Parsed("out.pipe").table, Parsed("out.data").table)
                    for perf in support.perfs():
                        self.assertIn([ID_A.hex(), str(self.app)], self.listed(perf, "out.data"))

    def test_a_directory(self):
        r = self.recording(features={pd.F_DIRECTORY: struct.pack("<Q", 1)})
        Path("in").mkdir()
        Path("in/data.0").write_bytes(r.body(r.records))
        r.records = [r.exec(7, 900)]
        r.write("in/data")
        self.fix(source="in", target="out")
        self.assertEqual(Parsed("out").table, [row(self.app, ID_A)])
        for perf in support.perfs():
            self.assertEqual(self.listed(perf, "out"), [[ID_A.hex(), str(self.app)]])

    def test_rows_that_nothing_speaks_against_stay(self):
        rows = [
            row("/gone", STALE),
            row("/never/mapped", STALE),
            row("/plain", STALE),
            row(self.app, STALE, pd.GUEST_USER, 99),
            row("[guest.kernel.kallsyms]", STALE, pd.GUEST_KERNEL, 99),
            row("[vdso]", STALE),
        ]
        r = self.recording()
        r.records += [r.mmap2("/gone", GONE, 0x20000), r.mmap("/plain", 0x30000)]
        r.table(*rows)
        self.assertEqual(self.others(r), sorted(rows))

    def test_the_kernel_and_its_modules(self):
        r, kernel = self.recording(), {"pid": pd.NO_PID, "misc": pd.KERNEL, "when": 0}
        r.records += [r.mmap2("[kernel.kallsyms]_text", ID_B, **kernel), r.mmap2("/lib/ext4.ko", ID_A, 0x20000, **kernel)]
        self.assertEqual(self.others(r), [row("/lib/ext4.ko", ID_A, pd.KERNEL), row("[kernel.kallsyms]", ID_B, pd.KERNEL)])
        under_other_names = [row("/boot/vmlinux", ID_B, pd.KERNEL), row("[ext4]", ID_A, pd.KERNEL)]
        r.table(*under_other_names)
        self.assertEqual(self.others(r), under_other_names)

    def test_several_versions_have_one_row(self):
        r = self.recording()
        r.records += [r.mmap2("/srv", ID_B, pid=8), r.sample(0x11000, pid=8), r.mmap2("/srv", ID_A, pid=9, when=3000)]
        self.assertEqual(self.others(r), [row("/srv", ID_A)])
        self.assertEqual(self.others(r, "--cache"), [row("/srv", ID_B)])
        for old, new in ((ID_B, ID_B), (STALE, ID_A)):
            r.table(row("/srv", old))
            self.assertEqual(self.others(r), [row("/srv", new)])

    def test_perf_names_each_version_rightly(self):
        """The row must not lend its ID to the other version."""
        r = self.recording()
        for pid, build_id in ((8, ID_B), (9, ID_A)):
            cached = Path(f".debug/.build-id/{build_id.hex()[:2]}/{build_id.hex()[2:]}/elf")
            cached.parent.mkdir(parents=True)
            cached.symlink_to(support.compiled(build_id))
            symbols = subprocess.check_output(["nm", cached], text=True)
            address = int(re.search(r"(\w+) T spin_", symbols)[1], 16)
            r.records += [r.mmap2("/srv", build_id, pid=pid, when=pid), r.sample(0x10000 + address, pid=pid)]
        self.assertEqual(self.others(r), [row("/srv", ID_A)])
        for perf in support.perfs():
            self.assertEqual(re.findall(r"(spin_\w+) \(/srv", str(self.perf_samples(perf, "out.data"))), ["spin_10", "spin_a0"])

    def test_a_record_of_unknown_version_gets_no_row(self):
        r = self.recording()
        for path in ("/srv", "/memfd:code (deleted)"):
            r.records += [r.mmap2(path, ID_B, pid=8), r.mmap2(path, GONE, pid=9)]
        self.assertEqual(self.others(r), [])

    def test_a_file_without_an_id_loses_its_row(self):
        bare = self.program("bare", b"")
        r = self.recording()
        r.records.append(r.mmap2(bare, identity(bare), 0x20000))
        r.table(row(bare, STALE))
        self.assertEqual(self.others(r), [])

    def test_a_path_too_long_for_perf_gets_no_row(self):
        r = self.recording()
        r.records += [r.mmap2("/" + "a" * length, ID_B, pid=8) for length in (4079, 4094)]
        self.assertEqual(self.others(r), [row("/" + "a" * 4079, ID_B)])
        for perf in support.perfs():
            self.assertEqual(len(self.listed(perf, "out.data")), 2)


support.main()
