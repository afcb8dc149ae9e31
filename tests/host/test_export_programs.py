# SPDX-License-Identifier: GPL-2.0-only
"""export of programs as others ship them, after a deploy, and of the recordings that other projects have published."""

import csv
import json
import os
import re
import subprocess
import unittest
from pathlib import Path

import exported
import support
from programs import PROGRAMS

MANIFEST = Path(os.environ.get("PUBLIC_RECORDINGS", "")).resolve() / "MANIFEST.tsv"


class Programs(exported.TestCase):
    def check(self, program, graph, perf):
        if not program.source:
            self.skipTest("it has not been fetched")
        directory = self.home / f"{program.name}-{graph}"
        directory.mkdir()
        os.chdir(directory)
        # These two count their own start, which can take a fifth of a second.
        run = program.stage(directory, 1 if program.name.startswith(("node", "java")) else 0.2)
        support.settle()
        record = [perf, "record", "-q", "--buildid-all", "-o", "in.data", "-e", "cpu-clock", "-F", "2000", *run.options, "--call-graph", graph]
        subprocess.run([*record, *run.command], stdout=subprocess.DEVNULL, check=True)
        # The judge reads symbols after the deploy has replaced the copies.
        lasting = run.originals | run.unstripped
        script = exported.rename(
            self.script(perf, "--no-inline"),
            lambda stack: (stack[0], *((name, offset, lasting.get(file, file)) for name, offset, file in stack[1:])),
        )
        pids = set(self.perf(perf, "script", "in.data", "-F", "pid").split())
        self.run_tool("fix", "--cache", "in.data")
        run.deploy(pids)
        stacks = self.assert_as_perf(script, unwound=graph == "dwarf")
        self.assertTrue(any(program.hot in frame for stack in stacks for frame in stack))

    def test_frame_pointers(self):
        for program in PROGRAMS:
            with self.subTest(program.name):
                self.check(program, "fp", support.perfs()[-1])

    def test_dwarf(self):
        for program in PROGRAMS:
            if program.name in ("lua_with_debug_package", "gofmt", "ninja", "python"):
                with self.subTest(program.name):
                    self.check(program, "dwarf", support.perfs()[0])


@unittest.skipUnless(MANIFEST.exists(), f"there is no {MANIFEST}")
class Public(exported.TestCase):
    def test_counts(self):
        for row in csv.DictReader(MANIFEST.read_text().splitlines(), delimiter="\t"):
            with self.subTest(row["name"]):
                path = MANIFEST.parent / row["name"]
                result = self.run_tool("export", path, "--json", "-o", "out.html")
                first = json.loads(result.stdout)["samples"]
                others = {name: int(samples) for name, samples in re.findall(r"(\S+) \((\d+)\)", result.stderr.partition("those of")[2])}
                self.assertEqual(first + sum(others.values()), int(row["sample"]))
                self.assertEqual(self.folded(path).total(), first)
                self.assertEqual({name: self.folded(path, "--event", name).total() for name in others}, others)


if __name__ == "__main__":
    support.main()
