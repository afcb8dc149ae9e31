# SPDX-License-Identifier: GPL-2.0-only
"""What record keeps of programs that come and go. The first argument names the variable that holds the perf to use.

A workload's thread is called as the function that it spins in, so perf's own output shows which names are right.
"""

import functools
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import unittest
from collections import Counter
from pathlib import Path

import support

PERF = os.environ.get(sys.argv.pop(1))
HELPERS = Path(support.BUILDIDCTL).parent.parent / "tests/helpers"
OPTIONS = ("-q", "-e", "cpu-clock:u", "--no-bpf-event")
OWN_TMP = ("unshare", "-mpf", "--mount-proc", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh")


def works(*command):
    return subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0


needs_containers = unittest.skipUnless(works(*OWN_TMP, "true"), "it may not make a container")


def hot(version):
    return f"hot_{version:08}"


def write_in_one_tick(sources):
    """Returns whether stat() can tell the copies apart by their device alone."""
    for target in sources:
        target.unlink(missing_ok=True)
    descriptors = [os.open(target, os.O_WRONLY | os.O_CREAT, 0o755) for target in sources]
    for descriptor, source in zip(descriptors, sources.values()):
        os.write(descriptor, Path(source).read_bytes())
        os.close(descriptor)
    return len({(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, sources)}) == 1


class Case(support.TestCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.environ.update, PATH=os.environ["PATH"])
        os.environ["PATH"] = f"{os.path.dirname(PERF)}:{os.environ['PATH']}"
        self.deploy("driver", 0)

    def deploy(self, path, version, kind="workload", padding=0, one_id=False):
        """Writes in place if the file exists."""
        end = b"\0" if one_id else b""
        data = (HELPERS / kind).read_bytes().replace(hot(0).encode() + end, hot(version).encode() + end)
        Path(path).write_bytes(data + os.urandom(padding))
        os.chmod(path, 0o755)
        support.settle()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def wait_for_pid(self, path):
        self.wait_until(Path(path).exists)
        return int(Path(path).read_text())

    def spawn(self, *command, **options):
        process = self.enterContext(subprocess.Popen(list(map(str, command)), start_new_session=True, **options))
        self.addCleanup(lambda: works("kill", "-9", "--", f"-{process.pid}"))
        return process

    def start(self, *arguments, own=("--json",), output="in.data", **options):
        command = self.command("record", "-o", output, *own, "--", *OPTIONS, *arguments)
        return self.spawn(*command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options})

    def finish(self, recorder, status=0):
        """Returns what it has said."""
        errors = recorder.communicate(timeout=200)[1].decode()
        self.assertEqual(recorder.returncode, status, errors)
        self.assertNotIn("Sanitizer", errors)
        return errors

    def record(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def perf_of(self, recorder):
        return int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())

    def parts(self):
        return sorted(Path().glob("in.data.2*"))

    def ask_to_rotate(self, pid, has_begun):
        """perf misses a signal that comes just after it has started the command, or just before it sleeps."""
        sent = []

        def is_heard():
            if has_begun():
                return True
            if not sent or time.monotonic() > sent[-1] + 20:
                os.kill(pid, signal.SIGUSR2)
                sent.append(time.monotonic())
            return False

        self.wait_until(is_heard)

    def close_part(self, pid):
        before = set(self.parts())
        self.ask_to_rotate(pid, lambda: set(self.parts()) - before)

    def rotate(self, recorder):
        """Waits until the part is finished."""
        self.close_part(recorder.pid)
        return json.loads(recorder.stdout.readline())["path"]

    def assert_names(self, recording, *expected):
        """Each of the expected functions has samples, and no sample of theirs has another name or none."""
        lines = self.perf(PERF, "script", recording, "-F", "comm,ip,sym,dso").splitlines()
        samples = Counter((words[0], words[2]) for words in map(str.split, lines) if words[-1] != "([vdso])")
        spinning = {(comm, name) for comm, name in samples if comm.startswith("hot_")}
        telling = {(comm, name) for comm, name in spinning if name.startswith(("hot_", "[unknown]"))}
        # The C library and the PLT, through which it reads the clock, have a few addresses with no name.
        telling -= {(comm, "[unknown]") for comm in expected if samples[comm, "[unknown]"] * 20 <= samples[comm, comm]}
        self.assertEqual(telling, {(name, name) for name in expected}, samples)

    def cached(self, pattern):
        return list(Path(".debug").glob(pattern))

    def mount(self, kind, options, directory):
        subprocess.check_call(["mount", "-t", kind, "-o", options, "none", directory])
        self.addCleanup(subprocess.call, ["umount", "-l", directory])

    def mount_small_disk(self, mib):
        os.mkdir("disk")
        self.mount("tmpfs", f"size={mib}m", self.home / "disk")


class Files(Case):
    def test_a_library_with_no_id_that_never_lies_still(self):
        for number, step in enumerate(("unpack", "memfd"), 1):
            self.deploy(f"lib{number}.so", number, "libworkload-no-id.so")
            if os.geteuid() != 0:
                self.skipTest("only root can open what a process has unlinked")
            self.record("./driver", step, f"lib{number}.so", "spin", 200, "exec", "rm", f"lib{number}.so")
            self.assert_names("in.data", hot(number))

    def test_each_version_of_one_inode_keeps_its_own_names(self):
        for kind in ("workload-no-id", "workload"):
            for version in (1, 2):
                self.deploy(f"v{version}", version, kind, one_id=True)
            copied = "until cmp -s app .debug/*content*/$(b2sum -l 256 app | cut -c-64); do ./app spin 10; done"
            run = f"sleep 0.05; ./app spin 100; {copied}"
            self.record("timeout", 100, "sh", "-c", f"cp v1 app; {run}; cp v2 app; {run}; rm app v1 v2")
            self.assert_names("in.data", hot(1), hot(2))

    @needs_containers
    def test_two_containers_with_one_path_and_one_id(self):
        for version in (1, 2):
            self.deploy(f"v{version}", version, one_id=True)
        run = "cp $0 /tmp/app; for i in 1 2 3; do /tmp/app spin 60; done"
        self.record("sh", "-c", '"$@" v1 & "$@" v2; wait', "sh", *OWN_TMP, "sh", "-c", run)
        self.assert_names("in.data", hot(1), hot(2))

    @needs_containers
    def test_two_containers_that_write_one_inode_number_in_one_clock_tick(self):
        for version in (1, 2):
            self.deploy(f"v{version}", version, one_id=True)
        for kind in ("tmpfs", "overlay"):
            with self.subTest(kind):
                roots = [self.home / f"{kind}{version}" for version in (1, 2)]
                for root in roots:
                    root.mkdir()
                    self.mount("tmpfs", "size=64m", root)
                    if kind == "overlay":
                        for name in ("upper", "work"):
                            (root / name).mkdir()
                        self.mount("overlay", f"lowerdir=/,upperdir={root}/upper,workdir={root}/work", root)
                self.wait_until(functools.partial(write_in_one_tick, {root / "app": f"v{n}" for n, root in enumerate(roots, 1)}))
                support.settle()
                run = 'chroot "$0" /app spin 100' if kind == "overlay" else 'mount --bind "$0" /mnt && /mnt/app spin 100'
                self.record("sh", "-c", f'"$@" {roots[0]}; "$@" {roots[1]}', "sh", "unshare", "-m", "sh", "-c", run)
                self.assert_names("in.data", hot(1), hot(2))

    @unittest.skipUnless(os.uname().machine == "x86_64", "only there does a program's text have pages of its own")
    def test_text_that_was_moved_before_the_recording(self):
        self.deploy("app", 1, "workload-no-id")
        target = self.spawn("./app", "move-text", "touch", "ready", "until", "never")
        self.wait_for_pid("ready")
        self.record("-p", target.pid, "sleep", 1)
        self.assert_names("in.data", hot(1))

    @needs_containers
    def test_a_container_whose_first_thread_has_ended_keeps_its_debug_file(self):
        self.deploy("app", 1)
        subprocess.check_call("objcopy --only-keep-debug app app.debug && strip app && objcopy --add-gnu-debuglink=app.debug app", shell=True)
        container = self.spawn(*OWN_TMP, "sh", "-c", "mv app app.debug /tmp && /tmp/app thread touch up until go spin 200; true")
        self.wait_for_pid("up")
        pid = subprocess.check_output(["pgrep", "-s", str(container.pid), "-x", "app"], text=True).strip()
        self.wait_until(lambda: "State:\tZ" in Path("/proc", pid, "status").read_text())
        recorder = self.start("-p", pid, "./driver", "touch", "recording", "until", "done")
        self.wait_until(lambda: self.cached("tmp/app/*/debug") and Path("recording").exists())
        Path("go").touch()
        self.wait_until(lambda: not Path("/proc", pid).exists())
        Path("done").touch()
        recorder.communicate(timeout=200)
        self.assert_names("in.data", hot(1))


@needs_containers
class Jits(Case):
    def test_a_map_that_is_written_at_exit_in_a_container(self):
        self.record(*OWN_TMP, "./driver", "jit", "hot_at_exit", "spin", 200, "map")
        self.assert_names("in.data", "hot_at_exit")

    def test_workers_with_and_without_a_map_of_their_own(self):
        steps = "jit hot_parent map fork 1 spin 100 jit hot_worker map spin 100"
        self.record(*OWN_TMP, "./driver", *steps.split())
        self.assert_names("in.data", "hot_parent", "hot_worker")

    def test_a_pid_that_comes_round_gets_neither_the_earlier_map_nor_the_later(self):
        script = """
            ./driver fork-as 99 jit hot_first map spin 100; sleep 0.3
            ./driver fork-as 99 jit hot_mapless spin 100; sleep 0.3
            ./driver fork-as 99 jit hot_third map spin 100; sleep 0.3; rm /tmp/perf-99.map"""
        command = self.command("record", "-o", "in.data", "--", *OPTIONS, "sh", "-c", script)
        self.finish(self.spawn(*OWN_TMP, "sh", "-c", '"$@"; exit', "sh", *command, stderr=subprocess.PIPE))
        names = Counter(tuple(line.split()[::2]) for line in self.perf(PERF, "script", "in.data", "-F", "comm,ip,sym").splitlines())
        self.assertEqual({pair for pair in names if pair[1].startswith("hot_")}, {("hot_first",) * 2, ("hot_third",) * 2})
        self.assertGreater(names["hot_mapless", "[unknown]"], 100)

    def test_more_jits_than_descriptors(self):
        self.deploy("last", 1, "workload-no-id")
        script = "./driver fork 300 jit pid map; ./driver jit hot_late map spin 100; ./last spin 200; rm last"
        self.record(*OWN_TMP, "sh", "-c", script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)))
        self.assert_names("in.data", "hot_late", hot(1))
        self.assertLess(len(self.cached("[[]captured]/*/*")), 300, "maps that no sample needs are kept")


class Parts(Case):
    def test_each_part_stands_alone(self):
        for compression in ((), ("-z",)):
            with self.subTest(compression):
                self.deploy("app", 1, "workload-no-id")
                steps = [word for i in range(3) for word in ("spin", 60, "touch", f"ready{i}", "until", f"go{i}")]
                recorder = self.start("--switch-output", *compression, "./driver", "fork", 1, "exec", "./app", *steps)
                for i in range(3):
                    self.wait_for_pid(f"ready{i}")
                    if i < 2:
                        self.rotate(recorder)
                        Path("app").unlink(missing_ok=True)
                    Path(f"go{i}").touch()
                self.finish(recorder)
                self.assertEqual(len(self.parts()), 3)
                for part in self.parts():
                    self.assert_names(part, hot(1))
                for path in [*self.parts(), *Path().glob("ready?"), *Path().glob("go?")]:
                    path.unlink()

    @needs_containers
    def test_a_worker_keeps_the_names_of_a_parent_that_has_ended(self):
        rounds = " ".join(f"touch ready{i} until go{i} spin 60" for i in range(4))
        recorder = self.start("--switch-output", *OWN_TMP, "sh", "-c", f"./driver jit hot_parent map until seen daemon {rounds} | cat")
        # Only a process that still runs shows which pid it has in its container.
        self.wait_until(lambda: self.cached("[[]captured]/runs/*/*.map"))
        Path("seen").touch()
        for i in range(4):
            self.wait_for_pid(f"ready{i}")
            self.rotate(recorder)
            Path(f"go{i}").touch()
        self.finish(recorder)
        for part in self.parts()[1:]:
            self.assert_names(part, "hot_parent")

    def test_record_does_without_huge_pages_and_the_command_does_not(self):
        recorder = self.start("--switch-output", "./driver", "touch", "ready", "until", "never")
        command = self.wait_for_pid("ready")
        self.rotate(recorder)
        lines = [line for pid in (recorder.pid, command, os.getpid()) for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
        ours, commands, default = (line.split()[1] for line in lines if line.startswith("THP_enabled:"))
        self.assertEqual((ours, commands), ("0", default))

    def test_an_id_that_we_found_for_one_part_is_not_copied_into_the_next(self):
        self.rewrite_between_parts("--no-buildid-mmap")

    def test_nor_is_one_that_perf_found(self):
        self.rewrite_between_parts()

    def rewrite_between_parts(self, *options):
        """One pid runs one inode in all parts, with another content in the last. record is held up meanwhile."""
        self.deploy("app", 1)
        self.deploy("next", 2)
        second = "cp next app; exec ./app touch second until go2 spin 100 touch spun until never"
        target = self.spawn("./app", "touch", "first", "until", "go", "exec", "sh", "-c", second)
        self.wait_for_pid("first")
        recorder = self.start("--switch-output", "--no-buffering", *options, "-p", target.pid, "./driver", "touch", "recording", "until", "never")
        self.wait_until(lambda: self.cached("**/app/*/elf") and Path("recording").exists())
        self.wait_until(lambda: Path("in.data").stat().st_size > 8000)
        time.sleep(0.3)
        recorder.send_signal(signal.SIGSTOP)
        Path("go").touch()
        self.wait_for_pid("second")
        self.close_part(self.perf_of(recorder))
        Path("go2").touch()
        self.wait_for_pid("spun")
        os.kill(self.perf_of(recorder), signal.SIGINT)
        self.wait_until(lambda: len(self.parts()) == 2)
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate(timeout=200)
        self.assertEqual(self.perf_ids(PERF, self.parts()[1], self.home / "app"), [f"{hot(2)}-the-ID-".encode()])
        self.assert_names(self.parts()[1], hot(2))

    @needs_containers
    def test_what_only_removed_parts_needed_leaves_the_cache(self):
        script = "for i in 0 1 2 3 4 5; do ./driver jit hot_$i map spin 50; ./driver touch ready$i exec sh -c 'read x'; done"
        recorder = self.start("--switch-output", "--switch-max-files=2", *OWN_TMP, "sh", "-c", script, stdin=subprocess.PIPE, bufsize=0)
        for i in range(6):
            self.wait_for_pid(f"ready{i}")
            if i < 5:
                self.rotate(recorder)
            recorder.stdin.write(b"\n")
        self.finish(recorder)
        for part, name in zip(self.parts()[-2:], ("hot_4", "hot_5"), strict=True):
            self.assert_names(part, name)
        left = [path.read_bytes() for path in Path(".debug").rglob("*") if path.is_file()]
        self.assertEqual({i for i in range(6) for data in left if f"hot_{i}\n".encode() in data or f"hot_{i}\0".encode() in data},
                         set(range(6 - len(self.parts()), 6)))

    def test_a_part_that_perf_has_removed_is_no_failure_and_no_gap(self):
        self.deploy("app", 1)
        recorder = self.start("--switch-output", "--switch-max-files=1", "./driver", "fork", 1, "exec", "./app",
                              "touch", "ready", "until", "go", "spin", 100)
        self.wait_for_pid("ready")
        for _ in range(4):
            self.close_part(recorder.pid)
            time.sleep(0.05)
        Path("go").touch()
        self.assertNotIn("buildidctl:", self.finish(recorder))
        self.assert_names(self.parts()[-1], hot(1))

    def test_the_cache_is_held_to_its_limit(self):
        self.record("./driver", "spin", 50)
        system = sum(path.stat().st_size for path in self.cached("[[]content]/*"))
        # Two versions fit beside the system's files, and five do not even without them, which may go first.
        padding = system // 2 + (1 << 20)
        limit = (system + 2 * padding >> 20) + 2
        for version in range(1, 6):
            self.deploy("app", version, padding=padding)
            self.record("./app", "spin", 50, own=[f"--limit-cache={limit}"], output=f"{version}.data")
        os.unlink("app")
        self.assertLessEqual(sum(path.stat().st_size for path in self.cached("[[]content]/*")), limit << 20)
        self.assertEqual(self.cached(f"**/{hot(1).encode().hex()}*"), [])
        self.assert_names("4.data", hot(4))
        self.assert_names("5.data", hot(5))


class Seams(Case):
    """A slow disk holds perf between two of its rings, in the round that ends a part."""

    def setUp(self):
        super().setUp()
        Path("bin").mkdir()
        Path("bin/perf").write_text(f'#!/bin/sh\nLD_PRELOAD={HELPERS}/libheld-write.so exec {PERF} "$@"\n')
        os.chmod("bin/perf", 0o755)
        os.environ["PATH"] = f"{self.home}/bin:{os.environ['PATH']}"
        self.cpus = sorted(os.sched_getaffinity(0))
        self.deploy("app1", 1)
        self.deploy("app2", 2, "workload-no-id")

    def hold(self, recorder):
        self.wait_for_pid("warm")
        Path("hold").touch()
        self.ask_to_rotate(recorder.pid, Path("held").exists)

    def release(self, recorder):
        os.unlink("held")
        recorder.stdout.readline()

    def times(self, recording):
        return self.perf(PERF, "script", recording, "--ns", "-F", "tid,time").splitlines()

    def change_cpus(self, *options):
        """Returns the samples of both parts. What perf wrote is left in raw0 and raw1."""
        if len(self.cpus) < 2:
            self.skipTest("it needs two CPUs")
        first, second = self.cpus[:2]
        steps = "touch up{0} until moved{0} spin 100"
        script = f"""./driver spin 50 touch warm; read -r _; ./app1 {steps.format(1)}; taskset -c {second} ./app2 {steps.format(2)}
                     taskset -c {second} ./driver spin 50 touch last until end spin 50"""
        recorder = self.start("--switch-output", *options, "sh", "-c", script, stdin=subprocess.PIPE, bufsize=0,
                              preexec_fn=lambda: os.sched_setaffinity(0, [first]))
        self.hold(recorder)
        os.link("in.data", "raw0")
        recorder.stdin.write(b"\n")
        for app, cpu in (1, second), (2, first):
            os.sched_setaffinity(self.wait_for_pid(f"up{app}"), [cpu])
            Path(f"moved{app}").touch()
        self.wait_for_pid("last")
        self.release(recorder)
        os.link("in.data", "raw1")
        Path("end").touch()
        self.finish(recorder)
        before, after = self.parts()
        self.assert_names(before, hot(0), hot(1), hot(2))
        self.assert_names(after, hot(0))
        samples = self.times(before) + self.times(after)
        self.assertEqual(samples, sorted(set(samples), key=lambda line: float(line.split()[1].rstrip(":"))))
        return samples

    def test_a_process_that_changes_cpus_is_whole_in_one_part(self):
        self.assertCountEqual(self.change_cpus(), self.times("raw0") + self.times("raw1"))

    def test_also_with_compression(self):
        self.change_cpus("-z")

    def test_a_process_that_execs_before_perf_lists_it_keeps_its_old_names(self):
        steps = "./app1 spin 50 touch warm until held spin 100 exec ./app2 touch there until end spin 100"
        recorder = self.start("--switch-output", *steps.split(), preexec_fn=lambda: os.sched_setaffinity(0, self.cpus[-1:]))
        self.hold(recorder)
        self.wait_for_pid("there")
        self.release(recorder)
        Path("end").touch()
        self.finish(recorder)
        self.assert_names(self.parts()[1], hot(1), hot(2))


class Streams(Case):
    def test_the_reader_gets_repaired_records_while_perf_runs(self):
        for compression in ((), ("-z",)):
            self.deploy("app", 1, "workload-no-id")
            Path("go").unlink(missing_ok=True)
            recorder = self.start("-m", 1, *compression, "./app", "spin", 100, "until", "go", output="-", own=())
            start = b""
            while len(start) < 20000:
                start += os.read(recorder.stdout.fileno(), 1 << 16)
            Path("go").touch()
            rest, errors = recorder.communicate(timeout=200)
            self.assertEqual(recorder.returncode, 0, errors)
            self.deploy("app", 2, "workload-no-id")
            Path("out.pipe").write_bytes(start + rest)
            self.assert_names("out.pipe", hot(1))
            self.assertEqual(self.report("out.pipe")["fixed"], 1)

    def test_it_ends_when_the_reader_leaves(self):
        recorder = self.start("./driver", "touch", "ready", "exec", "sleep", 600, output="-", own=())
        pid = self.wait_for_pid("ready")
        recorder.stdout.close()
        self.assertEqual(recorder.wait(timeout=100), -signal.SIGPIPE)
        self.assertFalse(Path(f"/proc/{pid}/exe").exists())

    def test_perf_can_slice_the_time(self):
        self.record("./driver", "spin", 100)
        halves = [len(self.perf(PERF, "script", "in.data", "--time", f"50%/{half}").splitlines()) for half in (1, 2)]
        self.assertEqual(sum(halves), len(self.perf(PERF, "script", "in.data").splitlines()))
        self.assertGreater(min(halves), 0)


class Mishaps(Case):
    @needs_containers
    def test_a_kill_loses_nothing(self):
        self.deploy("app", 1, "workload-no-id")
        script = "./app spin 200; rm app; ./driver jit hot_killed map spin 200 touch ready exec sleep 600"
        recorder = self.start(*OWN_TMP[:1], "--kill-child", *OWN_TMP[1:], "sh", "-c", script, env={**os.environ, "TMPDIR": "/nowhere"})
        self.wait_for_pid("ready")
        recorder.kill()
        os.kill(self.wait_for_unshare(recorder), signal.SIGKILL)
        recorder.communicate(timeout=200)
        shutil.copy("in.data", "copy.data")
        self.run_tool("fix", "--cache", "-i", "copy.data")
        self.assert_names("copy.data", hot(1), "hot_killed")

    def wait_for_unshare(self, recorder):
        """It does not end on the SIGTERM that perf sends it."""
        return int(subprocess.check_output(["pgrep", "-s", str(recorder.pid), "-x", "unshare"]))

    def test_two_recorders_with_one_output(self):
        self.deploy("first", 1, "workload-no-id")
        self.deploy("second", 2)
        recorder = self.start("sh", "-c", "./first spin 200; rm first; ./driver touch ready exec sh -c 'read x'", stdin=subprocess.PIPE)
        self.wait_for_pid("ready")
        self.record("./second", "spin", 50)
        result = json.loads(recorder.communicate(b"\n", timeout=200)[0])
        self.assertEqual((result["path"], result["names"]["samples"]), ("in.data.old", len(self.perf_samples(PERF, "in.data.old"))))
        self.assert_names("in.data.old", hot(1))
        self.assert_names("in.data", hot(2))

    @unittest.skipUnless(os.geteuid() == 0, "it needs root")
    def test_root_records_through_no_link_of_another_user(self):
        Path("precious").write_text("root's")
        os.symlink("precious", "in.data")
        os.chown("in.data", 1000, 1000, follow_symlinks=False)
        self.assertIn("link", self.finish(self.start("true"), status=1))
        self.assertEqual(Path("precious").read_text(), "root's")

    @needs_containers
    def test_a_copy_gives_way_to_the_recording(self):
        self.mount_small_disk(64)
        self.deploy("app", 1, padding=16 << 20)
        script = "./app spin 1; until [ -e disk/.debug/.build-id/68/*6f745f3030303030303031*/elf ]; do sleep 0.1; done"
        script += "; until [ $(stat -c %s disk/in.data) -gt 22000000 ]; do ./driver spin 20; sleep 0.05; done"
        self.record("-F", 2000, "--call-graph", "dwarf,16384", "timeout", 100, "sh", "-c", script,
                    output="disk/in.data", env={**os.environ, "HOME": str(self.home / "disk")})
        self.assertIn("buildidctl-stats", self.perf(PERF, "report", "disk/in.data", "--header-only"))


def why_not():
    if not PERF:
        return "./dev test provides this perf"
    return None if works(PERF, "record", "-N", "-B", *OPTIONS, "-o", f"{support.workshop.name}/trial", "true") else "perf may not record here"


support.main(why_not())
