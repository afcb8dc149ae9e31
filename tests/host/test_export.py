# SPDX-License-Identifier: GPL-2.0-only
"""export's formats and options, on stacks that are known beforehand. pprof and flamegraph.pl read the results."""

import functools
import json
import os
import re
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import exported
import perfdata as pd
import support
from exported import MadeProfile
from made import CONTEXT_KERNEL
from support import content

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SECOND = 10**9
NOON = 1772366400  # 2026-03-01 12:00:00 UTC
HOSTILE = {
    b"a;b": "a:b",
    b"line\nbreak 7": r"line\x0abreak_7",
    b"\x1b[31mred": r"\x1b[31mred",
    b"latin\xe9": r"latin\xe9",
    b"</script><b>": "</script><b>",
}


@functools.cache
def pprof_program():
    return subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()


def pprof(*arguments):
    result = subprocess.run([pprof_program(), *arguments], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def pprof_flat(path, *options):
    top = pprof("-top", "-sample_index=samples", "-nodefraction=0", *options, path)
    return {name: int(flat) for flat, name in re.findall(r"^ *(-?[1-9]\d*) +\S+% +\S+% +\S+ +\S+% +(.*)$", top, re.MULTILINE)}


def flamegraph_titles(path):
    svg = subprocess.run(["perl", FLAMEGRAPH, path], capture_output=True, check=True)
    assert not svg.stderr, svg.stderr
    return [title.text for title in ElementTree.fromstring(svg.stdout).iter("{http://www.w3.org/2000/svg}title")]


class Formats(exported.TestCase):
    def setUp(self):
        super().setUp()
        self.made = MadeProfile("app", ["main", "parse", "_ZN2ns4drawEv"])
        self.made.add(["main", "parse"], 5).add(["main", "_ZN2ns4drawEv"], 3).add(["main", 0x30], 2).write()

    def test_folded(self):
        before = content(".")
        expected = {("app", "main", "parse"): 5, ("app", "main", "ns::draw"): 3, ("app", "main", "app+0x30"): 2}
        self.assertEqual(self.folded(), expected)
        self.assertTrue(content(".") == before)
        summary = self.run_tool("export", "-i", "in.data", "-o", "out.folded").stdout.decode()
        self.assertRegex(summary, r"^Wrote out.folded: 10 samples of cpu-clock\S*, 80.0% of them named\.")
        self.assertIn("parse (5 samples, 50.00%)", flamegraph_titles("out.folded"))

    def test_pprof(self):
        self.run_tool("export", "-i", "in.data", "-o", "out.pb.gz")
        os.unlink("app")
        self.assertEqual(pprof_flat("out.pb.gz"), {"parse": 5, "ns::draw": 3, "app+0x30": 2})
        raw = pprof("-raw", "out.pb.gz")
        self.assertIn("samples/count cpu/nanoseconds", raw)
        self.assertIn(f"{self.made.path} {self.made.build_id.hex()} [FN]", raw)
        self.assertRegex(raw, r"comm:\[app\] thread_comm:\[app\]\s+pid:\[7\] tid:\[7\]")
        self.assertIn(f"0x{exported.START + self.made.offsets[b'parse'] + 4:x} M=1 parse", raw)

    def test_pprof_has_lines_periods_and_marks_content_ids(self):
        Path("spin.c").write_text(support.PROGRAM)
        subprocess.run(["cc", "-g", "-DNAME=spin", "-Wl,--build-id=none", "spin.c", "-o", "spin"], check=True)
        support.settle()
        perf = support.perfs()[0]
        subprocess.run([perf, "record", "-q", "-N", "-e", "cpu-clock:u", "-c", "500000", "-g", "-o", "perf.data", "./spin", "100"], check=True)
        self.run_tool("fix", "--cache")
        summary = json.loads(self.run_tool("export", "--json", "-o", "out.pb.gz").stdout)
        raw = pprof("-raw", "out.pb.gz")
        line = next(number for number, text in enumerate(support.PROGRAM.splitlines(), 1) if "void NAME" in text)
        self.assertIn(f" spin {self.home}/spin.c:{line} ", raw)
        self.assertIn(f" main {self.home}/spin.c:{support.PROGRAM.splitlines().index('        NAME();') + 1} ", raw)
        self.assertRegex(raw, rf"Mappings\n1: \S+ {self.home}/spin content-\w{{40}} ")
        values = [(int(count), int(period)) for count, period in re.findall(r"^ +(\d+) +(\d+): [\d ]+$", raw, re.MULTILINE)]
        self.assertEqual([period for _, period in values], [500000 * count for count, _ in values])
        samples = len(self.perf(perf, "script", "perf.data", "-F", "tid").splitlines())
        self.assertEqual((sum(count for count, _ in values), summary["samples"]), (samples, samples))

    def test_hostile_names_stay_one_frame(self):
        made = MadeProfile("odd", HOSTILE)
        made.start(8, "x;y\n1")
        for name in HOSTILE:
            made.add([name], pid=8)
        made.write()
        self.assertEqual(self.folded(), {(r"x:y\x0a1", shown): 1 for shown in HOSTILE.values()})
        self.run_tool("export", "in.data", "-o", "out.folded")
        self.assertIn("all (5 samples, 100%)", flamegraph_titles("out.folded"))
        self.run_tool("export", "in.data", "-o", "out.pb.gz")
        self.assertEqual(list(pprof_flat("out.pb.gz").values()), [1] * 5)

    def test_a_sample_without_a_chain_is_one_frame(self):
        r = pd.Recording()
        r.records = [r.exec(7, 900), r.mmap2(self.made.path, self.made.build_id), r.sample(exported.START + self.made.offsets[b"parse"]), r.sample(5)]
        self.assertEqual(self.folded(r.write("flat.data")), {("app", "parse"): 1, ("app", "[unknown]"): 1})

    def test_a_replaced_program_gives_no_names(self):
        MadeProfile("app", ["other", "code", "entirely"])
        self.assertRegex(" ".join(frame for stack in self.folded() for frame in stack[1:]), r"^(app\+0x\w+ ?)+$")

    def test_bundles(self):
        expected = self.folded()
        self.run_tool("archive", "-i", "in.data", "-o", "bundle.tar.zst")
        os.unlink("app")
        self.assertEqual(self.folded("bundle.tar.zst"), expected)
        self.assertEqual(self.folded("bundle.tar.zst", "bundle.tar.zst"), expected)
        Path("other.tar.zst").write_bytes(content("bundle.tar.zst"))
        self.assertEqual(self.folded("bundle.tar.zst", "other.tar.zst"), expected + expected)

    def test_lost_records_are_mentioned(self):
        self.assertNotIn("lost", self.run_tool("export", "in.data").stderr)
        r = self.made.recording
        r.records += [r.record(pd.LOST, 0, r.pack("QQ", 100, count) + r.trailer(7, 1500)) for count in (5, 7)]
        self.assertIn("perf lost 12 records", self.run_tool("export", self.made.write()).stderr)

    def test_outputs(self):
        self.run_tool("export", "in.data")
        self.assertTrue(content("in.data.html").startswith(b"<!DOCTYPE html>"))
        self.assertEqual(self.run_tool("export", "in.data", "-o", "-", "--format", "pprof").stdout[:2], b"\x1f\x8b")
        piped = self.run_tool("export", "-i", "-", "-o", "-", "--json", input=content("in.data"))
        self.assertEqual(exported.parse_folded(piped.stdout.decode()), self.folded())
        self.assertEqual(json.loads(piped.stderr)["samples_named"], 8)

    def test_failures_leave_the_output_alone(self):
        Path("out.html").write_text("earlier")
        before = content(".")
        for status, message, *arguments in (
            (2, "give --format", "in.data", "-o", "out.svg"),
            (2, "--format needs", "in.data", "--format", "svg"),
            (2, "--pid needs", "in.data", "--pid", "7,x"),
            (2, "--since needs", "in.data", "--since", "2026-02-30"),
            (1, "recording itself", "in.data", "-o", "in.data", "--format", "html"),
            (1, "missing", "in.data", "--base", "missing", "-o", "out.html"),
            (1, "app", "app", "-o", "out.html"),
            *((1, "No space left", "in.data", "-o", "/dev/full", "--format", name) for name in ("html", "folded", "pprof")),
        ):
            with self.subTest(arguments):
                self.assertIn(message, self.run_tool("export", *arguments, status=status).stderr)
        self.assertTrue(content(".") == before)


class Selection(exported.TestCase):
    def functions(self, *arguments):
        return {stack[-1]: samples for stack, samples in self.folded("in.data", *arguments).items()}

    def test_processes(self):
        made = MadeProfile("app", "abc")
        made.start(8, "a-long-name-that"[:15])
        made.start(9, "other")
        made.add("a", 1).add("b", 2, pid=8).add("c", 3, pid=9).write()
        self.assertEqual(self.functions("--pid", "7,9"), {"a": 1, "c": 3})
        self.assertEqual(self.functions("--comm", "a-long-name-that-was-cut", "--comm", "app"), {"a": 1, "b": 2})
        self.assertIn("none of its 6 samples", self.run_tool("export", "in.data", "--pid", "7", "--comm", "other", status=1).stderr)

    def test_events_are_not_added_up(self):
        made = MadeProfile("app", "ab", events=2)
        made.add("b", 3, event=1, when=1500).add("a", 2).add("b", 1, event=1, when=2500).write()
        self.assertEqual(self.functions(), {"a": 2})

        perf, events = support.perfs()[0], ["dummy:u", "page-faults:u", "cpu-clock:u"]
        subprocess.run([perf, "record", "-q", "-N", "-e", ",".join(events), "-o", "perf.data", self.program(), "100"], check=True)
        script = self.perf(perf, "script", "perf.data", "-F", "event")
        for options, name in ([], events[1]), (["--event", "cpu-clock"], events[2]), (["--event", events[1]], events[1]):
            result = self.run_tool("export", "--json", *options)
            summary = json.loads(result.stdout)
            self.assertEqual((summary["event"], summary["samples"]), (name, script.count(name)))
            self.assertEqual("--event takes those of cpu-clock:u" in result.stderr, not options)
        self.assertIn("but of page-faults:u", self.run_tool("export", "--event", "cpu-clock:k", status=1).stderr)

    def test_samples_that_wait_for_the_kernels_names(self):
        """In the larger case more come than may wait. Those of the second event come first, and are taken back."""
        text, directory = 0xFFFFFFFF81000000, Path(f".debug/[kernel.kallsyms]/{support.ID_A.hex()}")
        directory.mkdir(parents=True)
        (directory / "kallsyms").write_text(f"{text:x} T _text\n{text + 16:x} T inner\n{text + 32:x} T outer\n{text + 48:x} T _etext\n")
        for samples in (3, 40_000):
            made = MadeProfile("app", "ab", events=2)
            r, caller = made.recording, exported.START + made.offsets[b"b"] + 4
            kernel = r.mmap2("[kernel.kallsyms]_text", support.ID_A, start=text, pid=pd.NO_PID, misc=pd.KERNEL)
            chain = (CONTEXT_KERNEL, text + 20, text + 36, pd.CONTEXT_USER, caller)
            r.records.append(support.patched(kernel, 32, "Q", text))
            r.records += [r.sample(text + 20, when=1500, misc=pd.KERNEL, event=1, chain=chain)] * 5
            r.records += [r.sample(text + 20, misc=pd.KERNEL, chain=chain)] * samples
            made.add("a", 2, when=2500).write()
            self.assertEqual(self.folded(), {("app", "b", "outer", "inner"): samples, ("app", "a"): 2})

    def test_times(self):
        made = MadeProfile("app", "abc")
        made.recording.features[pd.F_CLOCK] = struct.pack("<IIQQ", 1, 1, NOON * SECOND, 100 * SECOND)
        made.add("a", when=100 * SECOND).add("b", when=160 * SECOND).add("c", when=160 * SECOND + SECOND // 2).write()
        os.environ["TZ"] = "CET-1"
        self.addCleanup(os.environ.pop, "TZ")
        for arguments, expected in {
            ("--since", "2026-03-01 13:01"): "bc",
            ("--until", "13:01"): "a",
            ("--since", "2026-03-01T12:01:00.25Z"): "c",
            ("--since", "2026-03-01", "--until", f"@{NOON + 60}.1"): "ab",
            ("--since", "07:00:01 -05:00"): "bc",
        }.items():
            self.assertEqual("".join(self.functions(*arguments)), expected, arguments)
        self.assertIn("from 2026-03-01 13:00:00 +0100 to", self.run_tool("export", "in.data", "--since", "14:00", status=1).stderr)

        del made.recording.features[pd.F_CLOCK]
        made.recording.features[pd.F_HOSTNAME] = made.recording.string("elsewhere")
        self.assertIn("nothing ties its times", self.run_tool("export", made.write(), "--since", "13:00", status=1).stderr)

    def test_times_of_perfs_own_clock(self):
        first, second = self.program("first", support.ID_A), self.program("second", support.ID_B)
        script = f"{first}; sleep 0.3; date +%s.%N >between; sleep 0.3; {second}"
        subprocess.run([support.perfs()[0], "record", "-q", "-N", "-o", "in.data", "sh", "-c", script], check=True)
        between = "@" + Path("between").read_text().strip()
        self.assertEqual({"spin_a0", "spin_10"} & set(self.functions("--until", between)), {"spin_a0"})
        self.assertEqual({"spin_a0", "spin_10"} & set(self.functions("--since", between)), {"spin_10"})


class Comparison(exported.TestCase):
    def setUp(self):
        super().setUp()
        old = ["main", "hash.lto_priv.0", "_ZN3app3run17h0123456789abcdefE.llvm.123", "gone"]
        new = ["added", "_ZN3app3run17hfedcba9876543210E", "hash.isra.0", "hash.isra.0.cold", "main"]
        base = MadeProfile("app-1", old).add(["main", old[1]], 10).add(["main", old[2]], 6).add(["main", "gone"], 2)
        base.add(["main", 0x30], 2).write("base.data")
        now = MadeProfile("app-2", new).add(["main", new[2]], 15).add(["main", new[3]], 5).add(["main", new[1]], 12)
        now.add(["main", "added"], 8).write()

    def compare(self, *options):
        return self.run_tool("export", "-i", "in.data", "--base", "base.data", *options).stdout.decode()

    def test_changes(self):
        changes = json.loads(self.compare("--json"))["changes"]
        rows = [(row["function"], row["base_self_percent"], row["self_percent"]) for row in changes]
        self.assertEqual(rows, [("added", 0, 20), ("[app-1]", 10, 0), ("gone", 10, 0)])
        self.assertRegex(self.compare(), r"FUNCTION\n *\+20.00% +0.00% +20.00% +\+20.00% +app-2 +added\n")

    def test_which_files_are_the_base(self):
        for name in ("base", "in"):
            Path(f"{name}.copy").write_bytes(Path(f"{name}.data").read_bytes())
        for arguments, samples in {
            "--base base.data in.data": (20, 40),
            "--base base.data base.copy -i in.data": (40, 40),
            "in.data in.copy --base base.data base.copy": (40, 80),
        }.items():
            summary = json.loads(self.run_tool("export", "--json", *arguments.split()).stdout)
            self.assertEqual((summary["base"]["samples"], summary["samples"]), samples, arguments)
        self.run_tool("export", "--base", "base.data", "base.data", "in.data", status=2)

    def test_a_file_counts_once_on_each_side(self):
        os.symlink("in.data", "latest")
        os.link("base.data", "base.kept")
        for arguments, samples in {
            "in.data ./in.data in.data --base base.data base.data": (20, 40),
            "latest in.data --base base.kept base.data": (20, 40),
            "latest base.data --base base.data": (20, 60),
        }.items():
            summary = json.loads(self.run_tool("export", "--json", *arguments.split()).stdout)
            self.assertEqual((summary["base"]["samples"], summary["samples"]), samples, arguments)

    def test_other_tools_read_it(self):
        self.compare("-o", "out.folded")
        self.assertIn("app;main;hash 10 20\n", Path("out.folded").read_text())
        self.assertIn("added (8 samples, 20.00%; +20.00%)", flamegraph_titles("out.folded"))
        self.compare("-o", "out.pb.gz")
        self.assertEqual(pprof_flat("out.pb.gz"), {"hash": 10, "added": 8, "app::run": 6, "gone": -2, "[app-1]": -2})


if __name__ == "__main__":
    support.main()
