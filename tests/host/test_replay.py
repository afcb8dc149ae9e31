# SPDX-License-Identifier: GPL-2.0-only
"""The replay beside `perf script`, and where perf cannot judge, beside what a made recording has put in."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import time
import unittest
from pathlib import Path

import perfdata as pd
import support
from made import BASIC, BRANCHES, CONTEXT_DEFERRED, CONTEXT_KERNEL, DEFERRED, RAW, READ, REGISTERS, STACK, TEXT, Made

REPLAY_PRINT = os.path.abspath(os.environ["REPLAY_PRINT"])
PUBLIC = Path(os.environ.get("PUBLIC_RECORDINGS", "")).resolve()
HEAD = re.compile(r"\s*(.*?)\s+(-?\d+)/(-?\d+)\s+(\d+)\.(\d+):\s+(\d+)\s+(\S+):(.*)")
FRAME = re.compile(r"\s*([0-9a-f]+) \((.*)\)")


class Replay(support.TestCase):
    def replay(self, *paths, **options):
        return [json.loads(line) for line in subprocess.check_output([REPLAY_PRINT, *paths], **options).splitlines()]

    def paths(self, recording):
        return [sample["frames"][0]["path"] for sample in self.replay(recording.write("in.data"))]

    def script(self, perf, path):
        """Gives (comm, pid, tid, time, period, event) and the frames of each sample."""
        fields = "comm,pid,tid,time,period,event,ip,dso"
        samples = []
        for line in self.perf(perf, "script", path, "-F", fields, "--ns", "--no-inline", "--no-itrace", "--symfs", "/none").splitlines():
            if head := HEAD.fullmatch(line):
                comm, pid, tid, seconds, nanoseconds, period, event, line = head.groups()
                samples.append(((comm, int(pid) % 2**32, int(tid) % 2**32, int(seconds + nanoseconds), int(period), event), []))
            if frame := FRAME.fullmatch(line):
                samples[-1][1].append((int(frame[1], 16), frame[2]))
        return samples

    def assert_as_perf(self, perf, path, ours=None):
        theirs, ours = self.script(perf, path), ours or self.replay(path)
        self.assertEqual(len(ours), len(theirs))
        self.assertGreater(len(ours), 0)
        for sample, (head, frames) in zip(ours, theirs):
            comm = (sample["comm"] or f":{sample['tid']}").strip()
            self.assertEqual((comm, *(sample[key] for key in ("pid", "tid", "time", "period"))), head[:5])
            self.assertEqual(sample["event"].split(":")[0], head[5].split(":")[0])
            self.assertEqual(len(sample["frames"]), len(frames), sample)
            for frame, (address, dso) in zip(sample["frames"], frames):
                self.assertIn(address, (frame["address"], frame["offset"]), sample)
                if frame["jits"]:
                    self.assertEqual(dso, f"/tmp/perf-{frame['jits'][-1]['pid']}.map")
                elif frame["address"] < 2**47 and not dso.startswith("[") and ".ko" not in dso:
                    self.assertEqual(frame["path"], dso, sample)
        return ours

    def test_real_recordings(self):
        work = f"{self.program()} 40 & {self.home}/app 40; wait"
        for perf in support.perfs():
            for options in ("-g", "-g -z", "--threads", "-e task-clock", "-e {cpu-clock,task-clock}:S", "-o -"):
                with self.subTest(perf=perf, options=options):
                    event = [] if "-e" in options else ["-e", "cpu-clock"]
                    command = [perf, "record", "-qN", "--no-bpf-event", "-F", "2000", "-o", "perf.data", *options.split(), *event]
                    # Older kernels cannot read the counters of a group that is inherited.
                    output = subprocess.check_output([*command, *(["./app", "40"] if ":S" in options else ["sh", "-c", work])])
                    if output:
                        Path("perf.data").write_bytes(output)
                    self.assert_as_perf(perf, "perf.data")
                    subprocess.run(["rm", "-r", "perf.data"], check=True)

    @unittest.skipUnless((PUBLIC / "MANIFEST.tsv").exists(), "there are no public recordings")
    def test_public_recordings(self):
        for line in (PUBLIC / "MANIFEST.tsv").read_text().splitlines()[1:]:
            name, _, _, n_samples, *_ = line.split("\t")
            with self.subTest(name):
                ours = self.replay(PUBLIC / name, stderr=subprocess.DEVNULL)
                self.assertEqual(len(ours), int(n_samples))
                for perf in support.perfs():
                    try:
                        theirs = self.perf(perf, "script", PUBLIC / name, "-GF", "tid,ip,dso", "--no-itrace", "--symfs", "/none")
                    except unittest.TestCase.failureException:
                        continue
                    theirs = re.findall(r"^\s*(-?\d+)\s+([0-9a-f]+) \((.*)\)", theirs, re.MULTILINE)
                    self.assertEqual([(s["tid"], s["frames"][0]["address"]) for s in ours], [(int(tid) % 2**32, int(ip, 16)) for tid, ip, _ in theirs])
                    for sample, (_, _, dso) in zip(ours, theirs):
                        if dso.startswith("/") and not re.search(r"\.ko|^/tmp/perf-|vmlinux", dso):
                            self.assertEqual(sample["frames"][0]["path"], dso)

    def test_processes_that_fork_and_map_at_random(self):
        for seed, order in enumerate("<><>"):
            draw, r = random.Random(seed), Made(order, pipe=seed > 1)
            pids, records = [7], [r.name(7, 7, "first", 1)]
            for when in range(2, 3000):
                pid, choice = draw.choice(pids), draw.randrange(40)
                if choice == 0:
                    pids.append(100 + when)
                    records.append(r.task(pd.FORK, pids[-1], pid, when))
                elif choice == 1:
                    records.append(r.name(pid, pid, f"at {when}", when))
                elif choice < 10:
                    start, size, offset = (0x1000 * draw.randrange(1, limit) for limit in (64, 16, 16))
                    records.append(r.file(f"/lib{draw.randrange(5)}", start, when, size, pid, offset))
                else:
                    records.append(r.hit(draw.randrange(0x50000), when, pid))
            for first in range(0, len(records), 100):
                r.records += [*(record for cpu in range(4) for record in records[first + cpu : first + 100 : 4]), r.record(pd.ROUND, 0)]
            for perf in support.perfs():
                self.assert_as_perf(perf, r.write("in.data"))

    def test_a_process_outlives_any_of_its_threads(self):
        r = Made()
        r.records = [r.name(7, 7, "main", 1), r.file("/app", 0x1000, 2), r.thread(pd.EXIT, 7, 8, 3), r.hit(0x1000, 4)]
        r.records += [r.thread(pd.FORK, 7, 9, 5), r.name(7, 9, "worker", 6), r.thread(pd.EXIT, 7, 7, 7)]
        for tid in range(10, 3000):
            r.records += [r.thread(pd.FORK, 7, tid, 10 * tid), r.thread(pd.EXIT, 7, tid, 10 * tid + 1)]
        r.records += [r.hit(0x1000, 40000, tid=9), r.thread(pd.EXIT, 7, 9, 40001), r.hit(0x1000, 40002, tid=9)]
        found = [(s["comm"], s["process_comm"], s["frames"][0]["path"]) for s in self.replay(r.write("in.data"))]
        self.assertEqual(found, [("main", "main", "/app"), *[("worker", "main", "/app")] * 2])

    def test_an_exec_and_a_new_process_start_afresh(self):
        r = Made()
        r.records = [r.file("/old", 0x1000, 1), r.task(pd.FORK, 8, 7, 2), r.exec(7, 3), r.hit(0x1000, 4), r.hit(0x1000, 5, 8)]
        r.records += [r.task(pd.EXIT, 8, 7, 6), r.task(pd.FORK, 8, 7, 7), r.hit(0x1000, 8, 8)]
        self.assertEqual(self.paths(r), [None, "/old", None])

    def test_the_caller_of_an_exec_is_in_the_old_program(self):
        r = Made(sample_types=(BASIC | pd.CALLCHAIN,))
        in_exec = r.words(4, CONTEXT_KERNEL, TEXT, pd.CONTEXT_USER, 0x1008)
        r.records = [r.kernel(), r.file("/old", 0x1000, 1), r.exec(7, 2), r.file("/new", 0x5000, 3)]
        r.records += [r.hit(TEXT, 4, misc=pd.KERNEL, rest=in_exec), r.hit(0x5000, 5, rest=r.words(3, pd.CONTEXT_USER, 0x5000, 0x1008))]
        self.assertEqual([sample["frames"][1]["path"] for sample in self.replay(r.write("in.data"))], ["/old", None])

    def test_each_run_of_a_program_is_a_jit_of_its_own(self):
        r = Made()
        r.records = [r.exec(7, 1), r.anonymous(0x1000, 2), r.task(pd.FORK, 8, 7, 3), r.task(pd.FORK, 9, 7, 4)]
        r.records += [r.hit(0x1000, 5, 8), r.hit(0x1000, 6, 9), r.exec(9, 7), r.task(pd.EXIT, 8, 7, 8), r.task(pd.FORK, 8, 1, 9)]
        r.records += [r.file("/memfd:code (deleted)", 0x1000, 10, pid=8), r.hit(0x1000, 11, 8)]
        master = {"pid": 7, "began": 1, "ended": 0, "superseded": 0}
        worker = {"pid": 8, "began": 3, "ended": 8, "superseded": 9}
        found = [sample["frames"][0]["jits"] for sample in self.replay(r.write("in.data"))]
        self.assertEqual(found, [[worker, master], [master], [{**master, "pid": 8, "began": 9}]])

    def test_a_pid_comes_round_to_an_heir_in_a_recording_without_times(self):
        r = Made(sample_types=(pd.IP | pd.TID,))
        r.records = [r.mmap2("//anon", (0, 0, 0, 0)), r.task(pd.FORK, 8, 7, 0), r.task(pd.FORK, 7, 8, 0), r.task(pd.FORK, 9, 7, 0)]
        r.records += [r.sample(0x10000, pid=9)]
        (sample,) = self.replay(r.write("in.data"))
        self.assertEqual([jit["pid"] for jit in sample["frames"][0]["jits"]], [9, 7])

    def test_moved_text_and_a_jit_in_the_place_of_a_library(self):
        r, huge = Made(), 2 << 20
        r.records = [r.exec(7, 1), r.file("/app", 0x1000, 2, 0x3000, offset=0x5000), r.anonymous(0x2000, 3), r.hit(0x2008, 4)]
        r.records += [r.file("/closed", 0x9000, 5), r.anonymous(0x9000, 6, prot=7), r.hit(0x9008, 7)]
        r.records += [r.file("/copied", 0xB000, 8), r.anonymous(0xF000, 9, prot=7), r.anonymous(0xB000, 10), r.hit(0xB008, 11)]
        r.records += [r.file("/large", huge - 0x1000, 12, 2 * huge), r.anonymous(huge, 13, huge), r.hit(huge + 8, 14)]
        # As perf lists a process that has moved its text before.
        r.records += [r.file("/ran", 0x1000, 0, pid=8), r.anonymous(0x2000, 0, pid=8), r.file("/ran", 0x3000, 0, pid=8, offset=0x2000)]
        r.records += [r.hit(0x2008, 15, 8)]
        found = [(s["frames"][0]["path"], s["frames"][0]["offset"]) for s in self.replay(r.write("in.data"))]
        self.assertEqual(found, [("/app", 0x6008), ("//anon", 0x9008), ("/copied", 8), ("/large", 0x1008), ("/ran", 0x1008)])

    def test_bpf_programs_have_names_while_they_live(self):
        r, at = Made(), 0xFFFFFFFFC0000000
        r.records = [r.ksymbol("bpf_prog_a", at + 0x100, 0x80, 1), r.ksymbol("bpf_trampoline_1", at, 0x1000, 2)]
        r.records += [r.ksymbol("bpf_prog_a", at + 0x100, 0x80, 20, ends=True), r.ksymbol("bpf_prog_b", at + 0x100, 0x80, 30)]
        r.records += [r.ksymbol("bpf_trampoline_1", at, 0x1000, 40, ends=True)]
        r.records += [r.hit(at + offset, when, misc=pd.KERNEL) for offset, when in ((8, 10), (0x108, 11), (0x200, 12), (0x108, 25), (0x108, 45), (8, 46))]
        self.assertEqual(self.paths(r), ["bpf_trampoline_1", "bpf_prog_a", None, None, "bpf_prog_b", None])

    def addresses(self, recording):
        return [[frame["address"] for frame in sample["frames"]] for sample in self.replay(recording.write("in.data"))]

    def test_the_call_stack_of_the_lbr(self):
        r = Made(sample_types=(BASIC | pd.CALLCHAIN | BRANCHES,), branch_type=1 | 1 << 11 | 1 << 17)
        calls = r.words(2, 0, 0x1100, 0x1000, 0, 0x1200, 0x10F0, 0)
        r.records = [r.kernel(), r.file("/app", 0x1000, 1, offset=0x1000)]
        r.records += [r.hit(TEXT + 8, 2, misc=pd.KERNEL, rest=r.words(6, CONTEXT_KERNEL, TEXT + 8, TEXT + 99, pd.CONTEXT_USER, 0x1000, 0xBAD) + calls)]
        self.assertEqual(self.addresses(r), [[TEXT + 8, TEXT + 99, 0x1000, 0x1100, 0x1200]])
        # Newer versions put the kernel's address in the place of the user's.
        self.assert_as_perf(support.perfs()[0], "in.data")

    def test_deferred_call_chains(self):
        r = Made(sample_types=(BASIC | pd.CALLCHAIN,), more_flags=(38, 39))

        def waiting(when, pid, cookie):
            return r.hit(TEXT + when, when, pid, misc=pd.KERNEL, rest=r.words(4, CONTEXT_KERNEL, TEXT + when, CONTEXT_DEFERRED, cookie))

        def rest(when, pid, cookie, *chain):
            return r.record(DEFERRED, pd.USER, r.words(cookie, len(chain), *chain) + r.trailer(pid, when))

        r.records = [r.kernel(), r.file("/app", 0x1000, 1), r.task(pd.FORK, 8, 7, 2), waiting(10, 7, 1), waiting(11, 8, 1), waiting(12, 7, 1)]
        r.records += [r.record(pd.ROUND, 0)] * 3 + [rest(20, 7, 1, 0x1001, 0x1002), rest(21, 8, 1, 0x1003)]
        r.records += [waiting(30, 7, 2), rest(31, 7, 3, 0x1004), waiting(40, 8, 2)]
        expected = [[TEXT + 10, 0x1001, 0x1002], [TEXT + 12, 0x1001, 0x1002], [TEXT + 11, 0x1003], [TEXT + 30], [TEXT + 40]]
        self.assertEqual(self.addresses(r), expected)
        if perf := os.environ.get("PERF_LATEST"):
            del r.records[-3:]
            self.assert_as_perf(perf, r.write("in.data"))

    def test_registers_and_stack_in_both_byte_orders(self):
        for order in "<>":
            r = Made(order, sample_types=(BASIC | RAW | REGISTERS | STACK,), registers=0b1011)
            raw = r.pack("I", 12) + bytes(12)
            r.records = [r.hit(1, 1, rest=raw + r.words(2, 11, 22, 33, 64) + bytes(range(64)) + r.words(24)), r.hit(1, 2, rest=raw + r.words(0, 0))]
            found = [(s["registers"], s["stack_size"], s["stack"]) for s in self.replay(r.write("in.data"))]
            self.assertEqual(found, [([11, 22, 33], 24, bytes(range(16)).hex()), ([], 0, "")])

    def test_large_samples_among_other_records_cached_or_not(self):
        r, chance, expected = Made(sample_types=(BASIC | REGISTERS | STACK,), registers=1), random.Random(1), []
        for when in range(10, 3000, 2):
            pid, size = 7 + when // 100, chance.choice((8, 1960, 2048, 8192, 8192, 8192, 65000))
            if when % 100 == 0 or when == 10:
                r.records += [r.anonymous(0x1000, when, pid=pid), r.record(pd.ROUND, 0)]
            r.records.append(r.hit(0x1000, when + 1, pid, rest=r.words(2, 0, size) + bytes(size) + r.words(size)))
            expected.append((when + 1, size, [pid]))
        r.write("in.data")
        for cached in (True, False):
            with self.subTest(cached=cached), open("in.data") as file:
                os.fsync(file.fileno())
                if not cached:
                    os.posix_fadvise(file.fileno(), 1 << 20, 0, os.POSIX_FADV_DONTNEED)
                found = [(s["time"], s["stack_size"], [jit["pid"] for jit in s["frames"][0]["jits"]]) for s in self.replay("in.data")]
                self.assertTrue(found == expected)
                self.assertEqual(self.report()["records"]["sample"], len(expected))

    def test_a_counter_that_has_not_moved_has_no_sample(self):
        r = Made(sample_types=(BASIC | pd.ID | READ, BASIC | pd.ID | READ), read_format=1 | 4 | 8)
        values = ((5, 0), (12, 3), (20, 3))
        r.records = [r.hit(1, when, rest=r.words(2, 999, a, 100, b, 101)) for when, (a, b) in enumerate(values, 1)]
        for perf in support.perfs():
            self.assertEqual([s["period"] for s in self.assert_as_perf(perf, r.write("in.data"))], [5, 7, 3, 8])

    def test_memory_does_not_grow_with_processes_that_have_ended(self):
        def peak_kib(n_processes):
            r = Made()
            r.records = [r.exec(7, 1), r.anonymous(0x1000, 2), r.hit(0x1000, 3)]
            for pid in range(10, 10 + n_processes):
                life = [r.task(pd.FORK, pid, 7, 9 * pid), r.exec(pid, 9 * pid + 1), r.file("/app", 0x1000, 9 * pid + 2, pid=pid)]
                life += [r.hit(0x1000, 9 * pid + 3, pid), r.task(pd.EXIT, pid, 7, 9 * pid + 4), r.record(pd.ROUND, 0)]
                r.records += life
            environment = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
            command = ["time", "-f", "%M", REPLAY_PRINT, r.write("in.data")]
            return int(subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment, check=True).stderr)

        self.assertLess(peak_kib(40000), peak_kib(8000) + 2048)

    def test_the_files_of_a_directory_are_merged_by_time(self):
        r, times = Made(), range(10**9, 4 * 10**9, 10**5)
        r.features[pd.F_DIRECTORY] = r.words(1)
        r.records = [r.file("/app", 0x1000, 0)]
        os.mkdir("in.data")
        r.write("in.data/data")
        for cpu, share in enumerate((times[::2], times[1::1000], [when for when in times[1::2] if when not in times[1::1000]])):
            Path(f"in.data/data.{cpu}").write_bytes(b"".join(r.hit(0x1000, when) for when in share))
        self.assertTrue([sample["time"] for sample in self.replay("in.data")] == list(times))
        self.assertTrue(self.report()["samples_exact"])

    def rotated(self, perf, *options):
        """Four files, in all of which a child of the workload runs."""
        command = [perf, "record", "-qN", "--no-bpf-event", "-F", "2000", "-e", "cpu-clock:u", "--switch-output=signal", *options]
        script = f"{self.program()} 100000 & echo $!; read line; kill $!"
        with subprocess.Popen([*command, "-o", "perf.data", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            stat = Path(f"/proc/{int(child.stdout.readline())}/stat")
            for part in range(4):
                ticks = int(stat.read_text().split()[13])
                while int(stat.read_text().split()[13]) < ticks + 5:
                    time.sleep(0.01)
                if part == 3:
                    break
                child.send_signal(signal.SIGUSR2)
                while len(list(self.home.glob("perf.data.*"))) <= part:
                    time.sleep(0.01)
        return sorted(self.home.glob("perf.data.2*"))

    def test_the_files_of_a_rotated_recording_are_one(self):
        for perf in support.perfs():
            for options in ((), ("-z",)):
                with self.subTest(perf=perf, options=options):
                    parts = self.rotated(perf, *options)
                    samples = self.replay(*parts)
                    places = [sample["frames"][0]["path"] for sample in samples]
                    self.assertNotIn(None, places)
                    self.assertGreater(places.count(str(self.home / "app")), 200)
                    if options:
                        self.assertIn("give all its files", self.run_tool("report", parts[1], status=1).stderr)
                    else:
                        counts = [len(self.perf_samples(perf, part)) for part in parts]
                        self.assertEqual(len(samples), sum(counts))
                        after_gap = self.replay(parts[0], parts[2])[counts[0] :]
                        self.assertEqual({sample["frames"][0]["path"] for sample in after_gap}, {None})
                    for part in parts:
                        part.unlink()

    def test_a_series_needs_few_descriptors_and_ends_at_a_reboot(self):
        names = [f"perf.data.{number:016}" for number in range(101)]
        for number, name in enumerate(names):
            r = Made()
            r.records = [r.file("/app", 0x1000, 1)] * (number == 0) + [r.hit(0x1000, 10 + number % 100)]
            r.write(name)
        samples = self.replay(*names, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)))
        self.assertEqual([sample["frames"][0]["path"] for sample in samples], ["/app"] * 100 + [None])


support.main()
