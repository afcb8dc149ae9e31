# SPDX-License-Identifier: GPL-2.0-only
"""Recordings from many machines and versions of perf, if $PUBLIC_RECORDINGS has a MANIFEST.tsv that lists them."""

import csv
import os
import struct
import unittest
from pathlib import Path

import perfdata as pd
import support
from perfdata import Parsed
from support import content

MANIFEST = Path(os.environ.get("PUBLIC_RECORDINGS", "")).resolve() / "MANIFEST.tsv"
MACHINES = {b"i686": 3, b"armv7": 40, b"x86_64": 62, b"aarch64": 183}


class Public(support.TestCase):
    def recordings(self):
        for row in csv.DictReader(MANIFEST.read_text().splitlines(), delimiter="\t"):
            yield MANIFEST.parent / row["name"], row

    def test_counts_and_no_id_from_this_host(self):
        for path, row in self.recordings():
            with self.subTest(path.name):
                counts = self.report(path)["records"]
                del counts["total"]
                self.assertEqual(counts, {key: int(row[key]) for key in counts})
                self.assertEqual(self.fix(source=path)["fixed"], 0)
                self.assertTrue(content("out.data") == content(path))

    def samples(self, perf, path):
        return self.perf(perf, "script", path, "-F", "tid,ip,sym,dso", "--no-itrace", "--symfs", self.home)

    def compare_records(self, old, new):
        before, after = ([r for r in parsed.records if r.kind != pd.BUILD_ID] for parsed in (old, new))
        self.assertEqual(len(after), len(before))
        changed = [(a, b) for a, b in zip(before, after) if a != b]
        for a, b in changed:
            self.assertEqual((b.kind, b.misc, b.path), (pd.MMAP2, a.misc | pd.HAS_ID, a.path))
            self.assertEqual((b.data[8:40], b.data[72:]), (a.data[8:40], a.data[72 if a.kind == pd.MMAP2 else 40 :]))
        self.assertEqual(new.attrs, old.attrs)
        self.assertEqual(new.auxtrace_targets, old.auxtrace_targets)
        return len(changed)

    def program_for(self, recording):
        """An ELF file that claims the recording's architecture."""
        program = bytearray(content(support.compiled(support.ID_A)))
        for name, machine in MACHINES.items():
            if name in recording.features.get(pd.F_ARCH, b""):
                struct.pack_into("H", program, 18, machine)
        return program

    def test_repair(self):
        judged = 0
        for path, _ in self.recordings():
            with self.subTest(path.name):
                # Any ID will do for a file of which the recording has none.
                old, root = Parsed(path), self.home / path.stem
                for name in {r.path for r in old.records if r.kind in (pd.MMAP, pd.MMAP2) and "/ld-" in r.path}:
                    Path(f"{root}{name}").parent.mkdir(parents=True, exist_ok=True)
                    Path(f"{root}{name}").write_bytes(self.program_for(old))
                root.mkdir(exist_ok=True)
                options = ("--all", "--trust-path", "--symfs", root)
                fixed = self.fix(*options, source=path)["fixed"]
                self.assertGreater(fixed, 0)
                self.assertEqual(self.compare_records(old, Parsed("out.data")), fixed)
                Path("out.pipe").write_bytes(self.run_tool("fix", "-i", path, "-o", "-", *options).stdout)
                records = Parsed("out.data").records
                self.assertTrue(Parsed("out.pipe").records[-len(records) :] == records)

                for perf in support.perfs():
                    try:
                        before = self.samples(perf, path)
                    except unittest.TestCase.failureException:
                        print(f"{perf} cannot read {path.name} as it is")
                        continue
                    self.assertTrue(self.samples(perf, "out.data") == before, perf)
                    # perf loses its place in any pipe with a hardware trace that it does not decode.
                    if not old.pipe and not old.auxtrace_targets:
                        self.assertTrue(self.samples(perf, "out.pipe") == before, f"{perf} on the pipe")
                    judged += 1
        self.assertGreater(judged, 0)


support.main(None if MANIFEST.exists() else f"there is no {MANIFEST}")
