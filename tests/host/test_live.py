# SPDX-License-Identifier: GPL-2.0-only
"""What real perf records on this host. The first argument names the variable that holds the perf to use."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import support
from perfdata import Parsed
from support import ID_A, ID_B, content

PERF = os.environ.get(sys.argv.pop(1))
EVENT = ("-e", "cpu-clock:u")


def why_not():
    if not PERF:
        return "./dev test provides this perf"
    trial = [PERF, "record", "-N", "-B", *EVENT, "--no-bpf-event", "-o", f"{support.workshop.name}/trial", "true"]
    return "perf may not record here" if subprocess.call(trial, stderr=subprocess.DEVNULL) else None


class Live(support.TestCase):
    def setUp(self):
        super().setUp()
        self.app = self.program()
        self.addCleanup(os.environ.update, PATH=os.environ["PATH"])
        os.environ["PATH"] = f"{os.path.dirname(PERF)}:{os.environ['PATH']}"

    def plain(self, *arguments, output="in.data"):
        """The command for a recording with no IDs in it."""
        return [PERF, "record", "-q", "-N", "--no-buildid-mmap", "--no-bpf-event", *EVENT, "-o", output, *arguments]

    def record(self, *arguments, own=(), **options):
        return self.run_tool("record", "-o", "in.data", *own, "--", "--no-bpf-event", *EVENT, *arguments, **options)

    def functions(self, recording):
        return set(re.findall(r"spin_\w+", "\n".join(self.perf_samples(PERF, recording))))

    def export_first_version(self):
        """Writes the ledger of a daemon that read the first mapping of the app, and missed any later one."""
        text = self.perf(PERF, "script", "in.data", "--show-mmap-events", "--ns", "-F", "time")
        pattern = rf"(\d+)\.(\d+): .* (\w+):(\w+) (\d+) (\d+)\]: \S+ {re.escape(str(self.app))}$"
        seconds, ns, major, minor, inode, generation = re.search(pattern, text, re.MULTILINE).groups()
        when = int(seconds + ns)
        row = {
            "boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            **{"event": 0, "last_event": 1 << 62, "records": 1, "ctime_ns": 1, "first_ns": 1, "last_ns": 1},
            **{"major": int(major, 16), "minor": int(minor, 16), "inode": int(inode), "generation": int(generation)},
            **{"reason": "page-not-cached", "build_id": ID_A.hex(), "proven": True},
            "times": {"first": when, "last": when, "untimed": False, "sole": True},
        }
        lines = [{"format": "buildid-ledger", "version": 1}, {"sighting": row}, {"rows": 1}]
        Path("ids").write_text("".join(json.dumps(line) + "\n" for line in lines))

    def test_repairing_one_of_two_versions_leaves_the_other_its_names(self):
        self.program("next", ID_B)
        subprocess.check_call(self.plain("-B", "sh", "-c", "./app; mv next app; ./app"))
        self.export_first_version()
        before = self.perf_samples(PERF, "in.data")
        self.assertIn("spin_10", self.functions("in.data"))

        result = self.fix("--ledger", "ids")
        self.assertIn("would-mislead", [row["reason"] for row in result["unfixed"]])
        self.assertEqual(self.perf_samples(PERF, "out.data"), before)

        # With a cache, the first version can have a path of its own.
        saved = Path(f"saved{self.app}")
        saved.parent.mkdir(parents=True)
        shutil.copy(support.compiled(ID_A), saved)
        self.fix("--ledger", "ids", "--cache", "--symfs", "saved")
        self.assertEqual(self.functions("out.data"), {"spin_a0", "spin_10"})

        # With the second version gone too, there are no names to spoil.
        self.app.unlink()
        self.fix("--ledger", "ids")
        self.assertEqual(self.perf_ids(PERF, "out.data", self.app)[0], ID_A)

    def test_every_way_to_record(self):
        ways = ("-g", "-z", "-kmonotonic", "--threads", "--threads -z", "-d --all-cgroups -e dummy:u")
        for number, way in enumerate(ways):
            with self.subTest(way):
                source, target = f"in{number}", f"out{number}"
                subprocess.check_call(self.plain(*way.split(), self.app, output=source))
                before = self.perf_samples(PERF, source)
                by_file = Counter(re.findall(r"\((/.*)\)", self.perf(PERF, "script", source, "-G", "-F", "ip,dso")))
                self.assertGreater(by_file[str(self.app)], 0)
                files = self.report(source)["files"]
                self.assertEqual({f["path"]: f["samples"] for f in files}, {f["path"]: by_file[f["path"]] for f in files})

                self.fix("--all", source=source, target=target)
                self.assertEqual([i for i in self.perf_ids(PERF, target, self.app) if i], [ID_A])
                self.assertEqual(self.perf_samples(PERF, target), before)
                Path("out.pipe").write_bytes(self.run_tool("fix", "-i", source, "-o", "-").stdout)
                self.assertEqual(self.perf_samples(PERF, "out.pipe"), before)

    def test_in_a_pipeline(self):
        with subprocess.Popen(self.plain(self.app, output="-"), stdout=subprocess.PIPE) as perf:
            Path("out.pipe").write_bytes(self.run_tool("fix", "-i", "-", "-o", "-", stdin=perf.stdout).stdout)
        self.assertEqual(self.perf_ids(PERF, "out.pipe", self.app), [ID_A])

    def test_overwritten_during_the_recording(self):
        script = f"./app; cp {support.compiled(ID_B)} app; ./app"
        subprocess.check_call(self.plain("sh", "-c", script))
        for options in ((), ("--trust-path",)):
            self.fix(*options)
            self.assertEqual(self.perf_ids(PERF, "out.data", self.app), [None, None])

    def test_copied_after_its_binary_was_overwritten(self):
        kept = self.program("kept")
        subprocess.check_call(self.plain("sh", "-c", "./app; ./kept"))
        self.program(build_id=ID_B)
        for copy in (shutil.copy, shutil.copy2):
            self.fix(source=copy("in.data", copy.__name__))
            self.assertEqual(self.perf_ids(PERF, "out.data", self.app), [None])
            if support.identity(kept)[3]:
                self.assertEqual(self.perf_ids(PERF, "out.data", kept), [ID_A])

    def test_symbols_outlive_the_binary(self):
        for number, change in enumerate((Path.unlink, lambda app: self.program(app.name, ID_B))):
            app = self.program(f"a,b {number}", bytes([number + 1]) * 20)
            result = self.record(app)
            self.assertIn("[ buildidctl: The fault count is unknown: no daemon is running ]", result.stderr)
            change(app)
            self.assertEqual(self.functions("in.data"), {f"spin_0{number + 1}"})

    def test_versions_that_come_and_go_during_the_recording(self):
        ids = [bytes([first]) * 20 for first in (1, 2, 3)]
        first, second, third = (support.compiled(build_id) for build_id in ids)
        # Each waits for its copy, so that a busy machine cannot fail the test.
        wait = "until [ -e .debug/.build-id/{0}/*/elf ]; do ./app; done; ./app".format
        script = f"cp {first} app; {wait('01')}; cp {second} app; {wait('02')}; rm app; cp {third} app; {wait('03')}; rm app"
        self.record("timeout", "60", "sh", "-c", script)
        self.assertEqual(self.functions("in.data"), {"spin_01", "spin_02", "spin_03"})

    def test_perfs_options_need_no_separator(self):
        result = self.run_tool("record", "-gF", "999", "--json", *EVENT, "--no-bpf-event", "-qo", "own.data", self.app)
        self.assertEqual(json.loads(result.stdout)["names"]["samples"], len(self.perf(PERF, "script", "own.data", "-G").splitlines()))
        self.assertIn("CALLCHAIN", self.perf(PERF, "evlist", "own.data", "-v"))

    def test_the_table_has_the_binary_and_perf_archive_has_its_files(self):
        self.record(self.app)
        self.assertIn(f"{ID_A.hex()} {self.app}", self.perf(PERF, "buildid-list", "in.data"))
        vdso = re.search(r"(\w\w)(\w+) \[vdso\]", self.perf(PERF, "buildid-list", "in.data"))
        self.assertTrue(Path(".debug/.build-id", *vdso.groups(), "vdso").is_file())

    def test_each_part_is_finished_as_it_closes(self):
        # The workload goes on only when the first part has its stats.
        script = "./app; kill -USR2 $0; until grep -qs buildidctl-stats:v[1] in.data.*; do sleep 0.1; done; ./app"
        result = self.record("--switch-output", "sh", "-c", f"timeout 60 sh -c '{script}' $PPID", own=["--json"])
        parts = [json.loads(line)["path"] for line in result.stdout.splitlines()]
        self.assertEqual((len(parts), parts), (2, sorted(path.name for path in Path().glob("in.data.*"))))
        self.app.unlink()
        for part in parts:
            self.assertEqual(self.functions(part), {"spin_a0"})

    def test_a_program_that_only_its_process_still_shows_keeps_its_own_id(self):
        if subprocess.call(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL):
            self.skipTest("it needs a mount namespace")
        os.mkdir("inner")
        script = "mount -t tmpfs none inner && cp app inner && echo ready && read -r _ && exec inner/app 600000"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["unshare", "--mount", "sh", "-c", script], **pipes) as process:
            try:
                process.stdout.readline()
                support.settle()
                go = f"echo >/proc/{process.pid}/fd/0; until [ $(cat /proc/{process.pid}/comm) = app ]; do :; done; sleep 0.3"
                subprocess.check_call(self.plain("-B", "-p", str(process.pid), "--", "sh", "-c", go))
                result = self.fix("--cache")
            finally:
                process.kill()
        self.assertEqual((result["content_ids"], Parsed("out.data").ids(self.home / "inner/app")), ([], [ID_A]))
        self.assertEqual(self.functions("out.data"), {"spin_a0"})

    def test_two_containers_with_one_path_and_one_id(self):
        if subprocess.call(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL):
            self.skipTest("it needs a mount namespace")
        os.mkdir("inner")
        expected = {}
        for name in ("spin_one", "spin_two"):
            subprocess.check_call(["objcopy", "--redefine-sym", f"spin_a0={name}", "app", name])
            script = f"mount -t tmpfs none inner && cp {name} inner/app && exec inner/app 600000"
            process = self.enterContext(subprocess.Popen(["unshare", "--mount", "sh", "-c", script]))
            self.addCleanup(process.kill)
            self.wait_until(lambda pid=process.pid: Path(f"/proc/{pid}/comm").read_text() == "app\n")
            expected[str(process.pid)] = name
        self.record("-p", ",".join(expected), "sleep", "0.5")
        found = {tuple(line.split()[0:3:2]) for line in self.perf_samples(PERF, "in.data") if "spin_" in line}
        self.assertEqual(found, set(expected.items()))

    def test_a_process_that_still_runs_shows_the_boot_of_a_copy(self):
        if Path("/proc/sys/kernel/randomize_va_space").read_text().strip() == "0":
            self.skipTest("addresses are not random here")
        with subprocess.Popen([self.app, "600000"]) as process:
            try:
                subprocess.check_call(self.plain("-B", "-p", str(process.pid), "sleep", "0.1"))
                support.settle()
                shutil.copy("in.data", "copy.data")
                self.assertEqual(self.report("copy.data")["start_basis"], "boot-clock")
            finally:
                process.kill()
        self.assertIsNone(self.report("copy.data")["start_basis"])

    def test_a_rotated_part_of_plain_perf(self):
        with subprocess.Popen([self.app, "600000"]) as process:
            try:
                subprocess.check_call(self.plain("--switch-output=signal", "-p", str(process.pid), "sleep", "0.3"))
            finally:
                process.kill()
        self.program("next", ID_B).rename(self.app)
        part = next(Path().glob("in.data.*"))
        self.assertNotIn("--trust-path", self.run_tool("fix", "--cache", part).stdout.decode())
        self.assertEqual(self.functions(part), set())
        running = subprocess.check_output([PERF, "buildid-list", "--kernel"], text=True).strip()
        self.assertEqual(Parsed(part).stats.get("kernel", ""), running)

    def test_without_the_cache_they_do_not(self):
        self.record(self.app, own=["--no-cache"])
        self.app.unlink()
        self.assertEqual(self.functions("in.data"), set())

    def test_what_record_stores(self):
        before = time.time_ns()
        self.record(self.app)
        stats = Parsed("in.data").stats
        self.assertTrue(before < int(stats["start"]) < int(stats["end"]) < time.time_ns())
        self.assertEqual(stats["boot"], Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        self.assertIn(stats["kernel"], subprocess.check_output([PERF, "buildid-list", "-k"], text=True))
        self.assertNotIn("faults", stats)
        self.assertIn(f"start={stats['start']}", self.perf(PERF, "report", "in.data", "--header-only"))

    def test_record_repairs_unless_told_not_to(self):
        # The kernel does not find a note that is in no PT_NOTE segment.
        app = self.program("hidden")
        support.hide_notes(app)
        self.assertIn("[ buildidctl: Fixed 1 of 1 ]", self.record(app).stderr)
        self.assertEqual(self.perf_ids(PERF, "in.data", app), [ID_A])
        self.record(app, own=["--no-fix"])
        self.assertEqual(self.perf_ids(PERF, "in.data", app), [None])
        self.assertEqual(self.fix()["start_basis"], "stored")
        self.assertEqual(self.perf_ids(PERF, "out.data", app), [ID_A])

    def test_record_to_a_directory_and_to_standard_output(self):
        for _ in range(2):
            self.record("--threads", self.app)
            self.assertEqual(self.functions("in.data"), {"spin_a0"})
        Path("out.pipe").write_bytes(self.record("sh", "-c", "echo noise; ./app", own=["-o", "-"]).stdout)
        self.assertEqual(self.functions("out.pipe"), {"spin_a0"})
        self.assertIn("boot", Parsed("out.pipe").stats)

    def test_a_process_that_was_replaced_and_ends_before_the_recording_does(self):
        with subprocess.Popen([self.app, "0", "600000"]) as process:
            self.addCleanup(process.kill)
            self.program("new", ID_B).rename(self.app)
            command = self.command("record", "--json", "-o", "in.data", "--", *EVENT, "-p", process.pid)
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as record:
                self.wait_until(lambda: Path("in.data").exists() and b"(deleted)" in content("in.data"))
                time.sleep(1.5)
                process.kill()
                process.wait()
                result = json.loads(record.communicate(timeout=60)[0])
        self.assertEqual([row["origin"] for row in result["repaired"]], ["map-files"])
        self.assertEqual(Parsed("in.data").ids(f"{self.app} (deleted)"), [ID_A])
        self.assertEqual(content(f".debug/.build-id/a0/{ID_A.hex()[2:]}/elf"), content(support.compiled(ID_A)))

    def test_a_bundle_gets_a_deleted_program_with_no_id_from_its_process(self):
        bare = self.program("bare", b"")
        with subprocess.Popen([bare, "600000"]) as process:
            try:
                bare.unlink()
                subprocess.check_call(self.plain("-p", str(process.pid), "sleep", "0.5"))
                self.run_tool("archive", "in.data", "-o", "b.tar")
            finally:
                process.kill()
        packed = subprocess.check_output(["tar", "-xOf", "b.tar", "--wildcards", f".debug{bare}/*/elf"])
        self.assertIn(content(support.compiled(b""))[64:], packed)

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def test_the_exit_status_is_passed_on(self):
        self.record("sh", "-c", "exit 42", status=42)
        self.assertIn("boot", Parsed("in.data").stats)

    def test_signals_are_passed_on(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            workload = ("sh", "-c", f"touch started{number}; exec sleep 60")
            statuses = []
            for command in (self.plain(*workload), self.command("record", "-o", "in.data", "--", *EVENT, *workload)):
                with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                    self.wait_until(Path(f"started{number}").exists)
                    os.unlink(f"started{number}")
                    process.send_signal(number)
                    statuses.append(process.wait(timeout=50))
            self.assertEqual(statuses[1], statuses[0])
            self.assertIn("boot", Parsed("in.data").stats)

    def test_an_older_file_is_not_stamped(self):
        subprocess.check_call(self.plain(self.app))
        before = content("in.data")
        self.assertNotEqual(self.record("--no-such-option", status=None).returncode, 0)
        self.assertIn("perf has not written in.data", self.record("--dry-run", "true", status=1).stderr)
        self.assertEqual(content("in.data"), before)

    def test_no_perf(self):
        self.assertIn("no perf in $PATH", self.record("true", status=1, env={"PATH": "/nowhere"}).stderr)


support.main(why_not())
