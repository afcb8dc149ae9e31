# SPDX-License-Identifier: GPL-2.0-only
"""Every format, on generated recordings."""

import os
import random
import re
import struct
import subprocess
from pathlib import Path

import perfdata as pd
import support
from perfdata import Parsed, Recording
from support import ID_A, ID_B, content, identity

KERNEL_TEXT = "[kernel.kallsyms]_text"
MIXED = (pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME, pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME | pd.CPU | pd.PERIOD)
FORMATS = {
    "file": {},
    "pipe": {"pipe": True},
    "big endian": {"order": ">"},
    "big endian, 32 bits": {"order": ">", "long_size": 4},
    "big endian pipe": {"order": ">", "pipe": True},
    "old magic": {"old_magic": True, "attr_size": 64},
    "old magic, big endian": {"old_magic": True, "attr_size": 80, "order": ">"},
    "attributes last": {"attrs_last": True},
    "zstd": {"chunk_type": pd.COMPRESSED},
    "zstd pipe": {"chunk_type": pd.COMPRESSED, "pipe": True},
    "zstd 2": {"chunk_type": pd.COMPRESSED2},
    "two layouts": {"sample_types": MIXED},
}


def data_of(records):
    return [record.data for record in records if record.kind != pd.BUILD_ID]


class Formats(support.TestCase):
    def small(self, app, **options):
        r = Recording(**options)
        event = len(r.sample_types) - 1
        r.records = [r.exec(7, 900), r.mmap2(app, identity(app), event=event)]
        r.records += [r.sample(0x11000 + 16 * i, when=2000 + i, event=event) for i in range(40)]
        return r

    def judges(self, r):
        # perf 6.1 is older than the second kind of chunk.
        return [p for p in support.perfs() if r.chunk_type != pd.COMPRESSED2 or p == os.environ.get("PERF_LATEST")]

    def test_perf_reads_the_repair_of_every_format(self):
        app = self.program()
        for name, options in FORMATS.items():
            with self.subTest(name):
                r = self.small(app, **options)
                r.write("in.data")
                self.assertEqual(self.fix()["fixed"], 1)
                Path("out.pipe").write_bytes(self.run_tool("fix", "-i", "in.data", "-o", "-").stdout)
                self.assertEqual((Parsed("out.data").pipe, Parsed("out.pipe").pipe), (r.pipe, True))
                for perf in self.judges(r):
                    before = self.perf_samples(perf, "in.data")
                    self.assertEqual(len(before), 40)
                    for output in ("out.data", "out.pipe"):
                        self.assertEqual(self.perf_ids(perf, output, app), [ID_A])
                        self.assertEqual(self.perf_samples(perf, output), before)

    def test_perf_shows_the_stats(self):
        app = self.program()
        for pipe in (False, True):
            self.small(app, pipe=pipe).write("in.data")
            self.fix()
            for perf in support.perfs():
                header = self.perf(perf, "report", "out.data", "--header-only")
                self.assertRegex(header, r"# cmdline : perf record buildidctl-stats:v1 .*fixed=1")

    def test_stats_add_up_and_keep_unknown_keys(self):
        r = self.small(self.program())
        r.features[pd.F_CMDLINE] = r.cmdline("perf", pd.STATS + "v1 faults=4 lost=2 fixed=3 colour=red")
        r.write("in.data")
        self.fix()
        self.assertEqual(len(Parsed("out.data").cmdline), 2)
        self.assertEqual(Parsed("out.data").stats["colour"], "red")
        text = self.run_tool("report", "-i", "out.data").stdout.decode()
        self.assertIn("# build id mmap stats: FAULTS 4, LOST 2, FIXED(4)\n", text)

    def test_stats_of_a_later_version_are_left_alone(self):
        r = self.small(self.program())
        r.features[pd.F_CMDLINE] = r.cmdline("perf", pd.STATS + "v2 faults=4")
        r.write("in.data")
        self.assertIsNone(self.report()["faults"])
        self.assertIn("later release", self.run_tool("fix", "-i", "in.data").stderr)
        self.assertEqual(Parsed("in.data").cmdline, ["perf", pd.STATS + "v2 faults=4"])

    def test_id_lengths(self):
        for size in (1, 8, 16, 19, 20, 32):
            build_id = bytes(range(1, size + 1))
            app = self.program(f"app{size}", build_id)
            self.small(app).write("in.data")
            self.fix()
            for perf in support.perfs():
                self.assertEqual(self.perf_ids(perf, "out.data", app), [build_id if size <= 20 else None])

    def test_standard_input(self):
        app = self.program()
        for pipe in (False, True):
            result = self.run_tool("fix", "-i", "-", input=bytes(self.small(app, pipe=pipe)))
            Path("out.pipe").write_bytes(result.stdout)
            self.assertEqual(Parsed("out.pipe").ids(app), [ID_A])
            self.assertIn("Fixed 1 of 1", result.stderr)

    def test_directory(self):
        app = self.program()
        for chunk_type in (0, pd.COMPRESSED):
            r = self.small(app, chunk_type=chunk_type, features={pd.F_DIRECTORY: struct.pack("<Q", 1)})
            source, target = Path(f"in{chunk_type}"), Path(f"out{chunk_type}")
            (source / "extra").mkdir(parents=True)
            (source / "extra/file").write_text("kept")
            (source / "data.0").write_bytes(r.body(r.records[2:]))
            (source / "data.1").write_bytes(r.body(r.records[1:2]))
            (source / "data.2").touch()
            r.records, r.chunk_type = r.records[:1], 0
            r.write(source / "data")

            self.assertEqual(self.report(source)["files"][0]["samples"], 40)
            self.fix(source=source, target=target)
            Path("out.pipe").write_bytes(self.run_tool("fix", "-i", source, "-o", "-").stdout)
            self.run_tool("fix", "-i", source)
            self.assertEqual(content(source).keys(), content(target).keys())
            self.assertEqual((target / "extra/file").read_text(), "kept")
            for perf in support.perfs():
                for output in (source, target, "out.pipe"):
                    self.assertEqual(self.perf_ids(perf, output, app), [ID_A])
                    self.assertEqual(sum(str(app) in line for line in self.perf_samples(perf, output)), 40)

    def random_records(self, rng, r, apps):
        """Pairs of a record and what `fix --all` should make of it."""
        for when in range(1, rng.randrange(2, 300)):
            (path, found, build_id), event = rng.choice(apps), rng.randrange(len(r.sample_types))
            place = {"start": rng.randrange(1 << 40), "when": when, "event": event}
            kernel = {**place, "pid": pd.NO_PID, "misc": pd.KERNEL}
            unknown = r.record(rng.choice((19, 69, 200, 1 << 20)), 0, rng.randbytes(rng.choice((0, 3, 80, 65000))))
            same = (
                r.sample(rng.randrange(1 << 40), when=when, event=event),
                r.mmap2(path, ID_B, **place),
                r.mmap2(path, found, misc=pd.USER | pd.DATA, prot=3, **place),
                r.mmap2("//anon", (0, 0, 0, 0), **place),
                r.mmap2("/gone", found, **place),
                r.mmap("/gone", **place),
                unknown,
                r.record(pd.ROUND, 0),
            )
            if not r.chunk_type:
                payload = rng.randbytes(rng.choice((0, 8, 300000)))
                same += (r.auxtrace(payload), r.record(pd.TRACING_DATA, 0, r.pack("I", len(payload))) + payload)
            yield rng.choice(
                [(record, record) for record in same]
                + [
                    (r.mmap2(path, found, **place), r.mmap2(path, build_id, **place)),
                    (r.mmap(KERNEL_TEXT, **kernel), r.mmap2(KERNEL_TEXT, ID_B, prot=0, **kernel)),
                ]
            )

    def test_random_recordings_change_only_where_they_should(self):
        ids = (ID_A, ID_B[:16])
        apps = [(path, identity(path), i) for i in ids for path in [self.program("a" * len(i), i)]]
        first = int(os.environ.get("SEED", "0"))
        for seed in range(first, first + 40):
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                extra = sum(bit for bit in (pd.TIME, pd.ID, pd.CPU, pd.STREAM_ID, pd.PERIOD) if rng.random() < 0.5)
                options = {"sample_types": (pd.IP | pd.TID | extra,), "attr_size": rng.choice((64, 136, 256))}
                r = Recording(chunk_size=rng.choice((997, 4096)), **options | rng.choice(list(FORMATS.values())))
                r.features |= {25: b"", 200: rng.randbytes(16)}
                r.table(("[kernel.kallsyms]", ID_B, pd.KERNEL, pd.NO_PID))
                r.records, expected = map(list, zip(*self.random_records(rng, r, apps)))
                r.write("in.data")

                changes = sum(old != new for old, new in zip(r.records, expected))
                self.assertEqual(self.fix("--all")["fixed"], changes)
                old, new = Parsed("in.data"), Parsed("out.data")
                self.assertTrue(data_of(new.records) == expected)
                self.assertEqual(new.attrs, old.attrs)
                self.assertEqual(new.auxtrace_targets, old.auxtrace_targets)
                self.assertEqual(new.cmdline[:2], old.cmdline)
                self.assertTrue(all(kind == r.chunk_type and size <= 4096 for kind, size in new.chunks))
                self.assertEqual(bool(new.chunks), bool(r.chunk_type))
                for number in (pd.F_CMDLINE, pd.F_AUXTRACE, pd.F_BUILD_ID):
                    old.features[number] = new.features[number] = None
                self.assertEqual(new.features, old.features)

    def test_records_that_straddle_the_blocks_of_a_large_file(self):
        """Such a file is read ahead, until a payload leads past a block. Each record names another file."""
        for seed, payload in enumerate((0, 0, 1000, 600000)):
            with self.subTest(seed=seed):
                rng, r = random.Random(seed), Recording(pipe=seed == 1)
                paths = [f"/gone/{i}/{'x' * rng.randrange(3000)}" for i in range(1500)]
                for i, path in enumerate(paths):
                    r.records.append(r.mmap2(path, (8, 1, i + 1, 1), when=i + 1))
                    if rng.random() < 0.03:
                        r.records.append(r.record(200, 0, rng.randbytes(65520)))
                    if i % 500 == 499:
                        r.records.append(r.auxtrace(rng.randbytes(payload)))
                r.write("in.data")
                self.assertGreater(os.path.getsize("in.data"), 4 << 20)
                self.assertEqual(sorted(file["path"] for file in self.report()["files"]), sorted(paths))

    def test_memory_of_a_jit_is_no_failure(self):
        Path("code").write_bytes(bytes(4096))
        support.settle()
        r, shared = Recording(), {"flags": 1}
        r.records = [
            r.mmap2("/memfd:doublemapper (deleted)", (0, 1, 5, 9), **shared),
            r.mmap2("/memfd:doublemapper (deleted)", (0, 1, 5, 9), when=0, **shared),
            r.mmap2("/memfd:jit (deleted)", (0, 1, 6, 9)),
            r.mmap("/memfd:jit (deleted)"),
            r.mmap2("/dev/shm/gone", (0, 22, 7, 9), **shared),
            r.mmap2("/tmp/ffi123456 (deleted)", (8, 1, 8, 9), **shared),
            r.mmap2(self.home / "code", identity(self.home / "code"), **shared),
            r.mmap2("/memfd:runc (deleted)", ID_A),
            r.mmap2("/usr/lib/upgraded.so (deleted)", (8, 1, 9, 9)),
        ]
        report = self.report(r.write("in.data"))
        self.assertEqual((report["eligible"], report["missing"], report["plain"]), (2, 1, 0))
        self.assertEqual([row["path"] for row in report["files"]], ["/usr/lib/upgraded.so (deleted)"])

    def test_an_elf_file_in_a_memfd_is_repaired(self):
        with open(os.memfd_create("app"), "w+b") as file:
            file.write(content(support.compiled(ID_A)))
            file.flush()
            child = self.enterContext(subprocess.Popen([f"/proc/{os.getpid()}/fd/{file.fileno()}", "0", "600000"]))
        self.addCleanup(child.kill)
        maps = Path(f"/proc/{child.pid}/maps")
        while not (found := re.search(r"(\w+)-(\w+) r-xp \w+ (\w+):(\w+) (\d+) +(/memfd:.*)", maps.read_text())):
            self.assertIsNone(child.poll())
        support.settle()
        start, end, major, minor = (int(number, 16) for number in found.groups()[:4])
        r = Recording()
        r.records = [r.mmap2(found[6], (major, minor, int(found[5]), 0), start, end - start, child.pid, when=0)]
        report = self.report(r.write("in.data"))
        self.assertEqual((report["missing"], report["repairable"]), (1, 1))
        self.fix()
        self.assertEqual(Parsed("out.data").ids(found[6]), [ID_A])

    def test_nothing_to_repair_gives_the_input(self):
        for options in FORMATS.values():
            r = Recording(**options)
            r.records = [r.mmap2("/bin/sh", ID_A), r.mmap2("/gone", (1, 2, 3, 4)), r.sample(1)]
            Path("in.data").write_bytes(bytes(r) + b"anything")
            self.assert_left(self.fix(), "file-gone")
            self.assertEqual(content("out.data"), content("in.data"))


support.main()
