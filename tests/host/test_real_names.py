# SPDX-License-Identifier: GPL-2.0-only
"""Real programs are recorded and then replaced. perf must name their samples, and the headline must say how many.

Here the perfs take turns. With --table each one records each program, also alone, and the shares are printed.
"""

import collections
import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import support
import truth
from programs import PROGRAMS

PERFS = {name: os.environ.get(f"PERF_{name.upper().replace('.', '_')}") for name in ("6.1", "6.12", "latest")}
MAPPING = re.compile(r"MMAP2 .*?\[(\w+)\((\w+)\) @ (\w+) .*?\]: \S+ (.*)")
SAMPLE = re.compile(r" *\d+ +(\w+) (.*)")
EVENT = ["-o", "perf.data", "-q", "-e", "cpu-clock:u", "-F", "4999"]


@dataclasses.dataclass
class Verdict:
    samples: int = 0
    can_be_named: int = 0
    right: int = 0
    wrong: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    missed: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    headline: float | None = None

    def share(self, count):
        return 100 * count / self.samples

    def faults(self):
        if self.samples < 200:
            yield f"there are only {self.samples} samples"
        if self.wrong:
            yield f"wrong names: {self.wrong.most_common(5)}"
        if self.right < 0.99 * self.can_be_named:
            yield f"{self.right} of {self.can_be_named} are named, and not: {self.missed.most_common(5)}"
        if abs(self.headline - self.share(self.right)) > 1:
            yield f"the headline is {self.headline:.1f}%, and perf names {self.share(self.right):.1f}%"

    def __str__(self):
        wrong = f", {self.share(self.wrong.total()):.1f}% wrong" if self.wrong else ""
        headline = "" if self.headline is None else f" (headline {self.headline:.1f}%)"
        return f"{self.share(self.right):.1f}%{wrong}{headline}"


class Trial:
    """One program and one perf, in a directory that is also their home."""

    def __init__(self, program, perf, directory, seconds):
        self.perf = perf
        self.run = program.stage(directory, seconds)
        self.environment = os.environ | {"HOME": str(directory), "DEBUGINFOD_URLS": ""}
        self.environment["PATH"] = f"{Path(perf).parent}:{os.environ['PATH']}"
        self.jit_map = None
        support.settle()

    def call(self, *command, **environment):
        options = {"cwd": self.run.directory, "env": self.environment | environment, "timeout": 240}
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
        assert result.returncode == 0, f"{command}: {result.stderr}"
        return result.stdout

    def buildidctl(self, *arguments):
        return self.call(support.BUILDIDCTL, "--socket", "no-daemon", *arguments)

    def headline(self, *arguments):
        names = json.loads(self.buildidctl(*arguments, "--json"))["names"]
        return 100 * names["kept"] / names["samples"]

    def record_and_deploy(self, alone=False):
        arguments = ["record", *EVENT, *self.run.options, "--", *self.run.command]
        self.call(self.perf, *arguments) if alone else self.buildidctl(*arguments)
        pids = set(self.call(self.perf, "script", "-G", "-F", "pid").split())
        self.jit_map = truth.jit_map(self.run.deploy(pids))

    def script(self, *options, bundle=False):
        if not bundle:
            return self.call(self.perf, "script", *options)
        options += ("-i", "bundle/perf.data", "--symfs", f"{self.run.directory}/bundle")
        return self.call(self.perf, "script", *options, HOME=f"{self.run.directory}/elsewhere")

    def unpack_bundle(self):
        headline = self.headline("archive", "-o", "bundle.tar")
        self.call("mkdir", "bundle", "elsewhere")
        self.call("tar", "-xf", "bundle.tar", "-C", "bundle")
        return headline

    def shown_names(self, bundle):
        """Counts the samples by path, and then by offset and name. Code in no file has no path, and its address."""
        mappings, shown = [], collections.defaultdict(collections.Counter)
        text = self.script("--show-mmap-events", "--no-demangle", "-G", "-F", "pid,ip,sym", bundle=bundle)
        for line in text.split("\n"):
            if found := MAPPING.search(line):
                mappings.insert(0, (*(int(number, 16) for number in found.groups()[:3]), found[4]))
            elif found := SAMPLE.fullmatch(line):
                address = int(found[1], 16)
                start, _, offset, path = next((m for m in mappings if 0 <= address - m[0] < m[1]), (0, 0, 0, ""))
                if path == "[vdso]":
                    continue
                place = (path, address - start + offset) if os.path.isfile(path) else (None, address)
                shown[place[0]][place[1], found[2]] += 1
        return shown

    def right_names(self, path, offsets):
        """Gives for each offset the right names, and whether any can be had without the judge's files."""
        if path is None:
            return {address: (names := self.jit_map.at(address), bool(names)) for address in offsets}
        original = self.run.originals.get(path, path)
        full = self.run.unstripped.get(path) or truth.installed_debug_file(original)
        addresses = {offset: truth.address_of(original, offset) for offset in offsets}
        go, answer = truth.go_functions(original, list(addresses.values())), {}
        for offset, at in addresses.items():
            public = truth.functions(original, dynamic=True).at(at) | truth.stubs(original).at(at)
            names = public | truth.functions(full).at(at) | ({go[at]} if at in go else set())
            # Go's own table lacks the mark that the linker gives to assembly code.
            names |= {name.removesuffix(".abi0") for name in names}
            # The PLT's header is no function, and the latest perf shows the section's name.
            label = {".plt"} if not names and truth.is_in_plt_header(original, at) else set()
            answer[offset] = names | label, bool(public if path in self.run.secret else names)
        return answer

    def judge(self, bundle=False, headline=None):
        verdict = Verdict(headline=headline)
        for path, counts in self.shown_names(bundle).items():
            answers = self.right_names(path, {offset for offset, _ in counts})
            for (offset, name), count in counts.items():
                names, can_be_had = answers[offset]
                verdict.samples += count
                verdict.can_be_named += count * can_be_had
                if names & {name, name.partition("@")[0] if "@plt" not in name else "@plt"}:
                    verdict.right += count
                elif name != "[unknown]":
                    verdict.wrong[f"{name} for {min(names, default=None)} in {path}"] += count
                elif can_be_had:
                    verdict.missed[f"{min(names)} in {path}"] += count
        return verdict

    def verdicts(self):
        self.record_and_deploy()
        # While a map is in /tmp, perf is left to read it there.
        if self.run.needs_map:
            self.buildidctl("fix", "--cache")
        return self.judge(headline=self.headline("report")), self.judge(True, self.unpack_bundle())


class RealNames(support.TestCase):
    def check(self, program, perf):
        if not program.source:
            self.skipTest(f"{program.name} has not been fetched")
        trial = Trial(program, perf, self.home, seconds=0.4)
        for bundle, verdict in enumerate(trial.verdicts()):
            with self.subTest(perf=perf, bundle=bundle):
                self.assertEqual(list(verdict.faults()), [])
                self.assertIn(program.hot, trial.script("-F", "ip,sym", bundle=bundle))


def add_tests():
    perfs = [perf for perf in PERFS.values() if perf] or support.perfs()
    for i, program in enumerate(PROGRAMS):
        setattr(RealNames, f"test_{program.name}", lambda self, i=i: self.check(PROGRAMS[i], perfs[i % len(perfs)]))


def print_table(names):
    print("| Program | perf | Can be named | perf alone | `record` | Its bundle |\n" + "| --- " * 6 + "|")
    faults = []
    for program in (program for program in PROGRAMS if not names or program.name in names):
        if not program.source:
            print(f"| {program.title} | skipped, since it has not been fetched |")
            continue
        for version, perf in PERFS.items():
            with tempfile.TemporaryDirectory(dir="/var/tmp") as one, tempfile.TemporaryDirectory(dir="/var/tmp") as two:
                alone = Trial(program, perf, one, seconds=1)
                alone.record_and_deploy(alone=True)
                here, bundle = Trial(program, perf, two, seconds=1).verdicts()
                cells = [program.title, version, f"{here.share(here.can_be_named):.1f}%", alone.judge(), here, bundle]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            faults += [f"{program.name}, {version}: {fault}" for fault in (*here.faults(), *bundle.faults())]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--table"]:
        print_table(sys.argv[2:])
    add_tests()
    support.main(None if os.environ.get("DEBIAN_PROGRAMS") else "./dev test fetches the programs")
