# SPDX-License-Identifier: GPL-2.0-only
"""The right ID or none, on generated recordings."""

import os
import shutil
import struct
import subprocess
import time
from pathlib import Path

import perfdata as pd
import support
from perfdata import Parsed, Recording
from support import ID_A, ID_B, identity, settle

ELSEWHERE = (250, 1, 99, 5)
F_ARCH = 6


class Identity(support.TestCase):
    def record(self, *mappings, **options):
        r = Recording(**options)
        r.records = [r.mmap2(path, what, when=1000 + i) for i, (path, what) in enumerate(mappings)]
        r.write("in.data")
        settle()
        return r

    def test_each_part_of_the_identity_counts(self):
        app = self.program()
        found = identity(app)
        for part in range(4 if found[3] else 3):
            self.record((app, tuple(value + (i == part) for i, value in enumerate(found))))
            self.assert_left(self.fix(), "replaced")

    def test_what_happens_to_the_file_afterwards(self):
        def overwrite_and_set_the_time_back(app):
            os.utime(self.program(app.name, ID_B), (1, 1))

        for reason, change in (
            ("changed", lambda app: self.program(app.name, ID_B)),
            ("changed", overwrite_and_set_the_time_back),
            ("linked", lambda app: os.link(app, "link")),
            ("replaced", lambda app: self.program("new", ID_B).rename(app)),
            ("file-gone", Path.unlink),
        ):
            Path("app").unlink(missing_ok=True)
            app = self.program()
            self.record((app, identity(app)))
            change(app)
            self.assert_left(self.fix(), reason)

    def test_verbose_says_why_each_origin_declined(self):
        app = self.program()
        self.record((app, identity(app)))
        self.program("new", ID_B).rename(app)
        for verb in ("report", "fix"):
            self.assertEqual(self.run_tool(verb, "-i", "in.data").stderr, "")
            said = self.run_tool(verb, "-i", "in.data", "--verbose").stderr
            self.assertRegex(said, "(?s)'ledger' declined: no --ledger.*'daemon' declined: .*'path' declined: neither")
            self.assertIn(f"{app}: origin 'file' declined: replaced", said)

    def test_fifo_and_device_are_not_opened(self):
        os.mkfifo("fifo")
        os.symlink("/dev/null", "device")
        self.record((self.home / "fifo", ELSEWHERE), (self.home / "device", ELSEWHERE))
        with support.watch_opens("fifo") as was_opened:
            for options in ((), ("--trust-path", "--cache"), ("--symfs", "/")):
                self.assert_left(self.fix(*options), "not-regular", "not-regular")
            self.assertFalse(was_opened())
            os.close(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK))
            self.assertTrue(was_opened())

    def test_files_without_an_id(self):
        Path("text").write_text("no ELF file")
        files = (self.program("bare", b""), self.home / "text")
        self.record(*((path, identity(path)) for path in files))
        self.assert_left(self.fix(), "no-id", "not-elf")

    def test_without_a_start_nothing_is_repaired(self):
        app = self.program()
        self.record((app, identity(app)), features={pd.F_CLOCK: b""}, sample_types=(pd.IP | pd.TID,))
        self.assert_left(self.fix(), "start-unknown")
        self.assertEqual(self.fix("--trust-path")["repaired"][0]["origin"], "path")

    def test_another_host_with_the_same_disk_image(self):
        app = self.program()
        self.record((app, identity(app)), features={pd.F_HOSTNAME: Recording().string("a clone")})
        self.assert_left(self.fix(), "other-host")

    def test_the_table_needs_trust_and_then_beats_the_path(self):
        app = self.program()
        r = self.record((app, ELSEWHERE))
        r.table((app, ID_B, pd.USER, pd.NO_PID))
        r.write("in.data")
        self.assert_left(self.fix(), "replaced")
        self.assertEqual(self.fix("--trust-path")["repaired"][0]["origin"], "table")
        self.assertEqual(Parsed("out.data").ids(app), [ID_B])

    def test_symfs(self):
        Path("root/usr").mkdir(parents=True)
        self.program("root/usr/app", ID_B)
        self.program("outside")
        self.record(("/usr/app", ELSEWHERE), ("/../outside", ELSEWHERE))
        self.assertEqual([row["origin"] for row in self.fix("--symfs", "root")["repaired"]], ["symfs"])
        self.assertEqual(Parsed("out.data").ids("/usr/app"), [ID_B])
        self.assertIn("--symfs", self.run_tool("fix", "-i", "in.data", "--symfs", "typo", status=1).stderr)

    def test_two_versions_get_their_own_ids_or_none(self):
        app = self.program(build_id=ID_B)
        Path(f"root{self.home}").mkdir(parents=True)
        shutil.copy(app, f"root{app}")
        for options in ((), ("--trust-path",), ("--symfs", "root")):
            r = self.record((app, ELSEWHERE), (app, identity(app)))
            r.table((app, ID_B, pd.USER, pd.NO_PID))
            r.write("in.data")
            self.fix(*options)
            self.assertEqual(Parsed("out.data").ids(app), [None, ID_B])

            self.record((app, ELSEWHERE), (app, ID_B))
            self.assert_left(self.fix(*options), "several-versions" if options else "replaced")

    def test_trust_stops_at_a_file_written_between_its_mappings(self):
        app = self.program()
        self.record((app, identity(app)), (app, identity(app)))
        self.program(build_id=ID_B)
        self.assert_left(self.fix("--trust-path"), "several-versions")

    def test_an_id_that_is_too_long_is_not_cut(self):
        app = self.program(build_id=bytes(range(32)))
        for what, options in ((identity(app), ()), (ELSEWHERE, ("--trust-path",))):
            r = self.record((app, what))
            r.table((app, bytes(range(20)), pd.USER, pd.NO_PID))
            r.write("in.data")
            self.assert_left(self.fix(*options), "id-too-long")

    def test_trust_stops_at_another_architecture(self):
        app = self.program()
        self.record((app, ELSEWHERE), features={F_ARCH: Recording().string("s390x")})
        self.assert_left(self.fix("--trust-path"), "other-arch")
        self.record((app, ELSEWHERE), features={F_ARCH: Recording().string(os.uname().machine)})
        self.assertEqual(self.fix("--trust-path")["fixed"], 1)

    def test_a_clock_that_was_set_back(self):
        """By the stats, the clock read a minute more during the recording than it does now."""
        app, minute = self.program(), 60 * 10**9
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        epoch = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        r = Recording()
        stats = f"{pd.STATS}v1 fixed=0 start={time.time_ns() + minute} boot={boot} epoch={epoch + minute}"
        r.features[pd.F_CMDLINE] = r.cmdline("perf", stats)
        r.records = [r.mmap2(app, identity(app))]
        r.write("in.data")
        self.assertEqual(self.fix()["fixed"], 1)
        settle()
        self.program(build_id=ID_B)
        self.assert_left(self.fix(), "clock-set-back")

    def test_an_id_that_would_spoil_the_other_version_is_withheld(self):
        """perf names the second record from the path, and would take the first one's ID for it."""
        app = self.program()
        r = self.record((app, identity(app)), (app, ELSEWHERE))
        r.table((app, ID_B, pd.USER, pd.NO_PID))
        r.write("in.data")
        result = self.fix()
        self.assertEqual(sorted(row["reason"] for row in result["unfixed"]), ["replaced", "would-mislead"])
        self.assertEqual(Parsed("out.data").ids(app), [None, None])

    def test_the_objects_of_perf_inject(self):
        jitted = self.program("jitted-7-1.so")
        r = self.record((jitted, (*identity(jitted)[:3], 1)))
        self.assertEqual(self.fix()["repaired"][0]["origin"], "file")
        r.table((jitted, ID_A, pd.USER, pd.NO_PID))
        r.write("in.data")
        jitted.unlink()
        self.fix()
        self.assertEqual(Parsed("out.data").ids(jitted), [ID_A])

    def test_a_program_at_a_fixed_address_that_is_deleted_while_it_runs(self):
        flags = ["-no-pie", "-DNAME=spin", f"-Wl,--build-id=0x{ID_A.hex()}"]
        subprocess.run(["cc", "-xc", "-", "-o", "app", *flags], input=support.PROGRAM, text=True, check=True)
        with subprocess.Popen(["./app", "0", "600000"]) as app:
            try:
                record = [support.perfs()[0], "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "in.data"]
                old_style = [*record, "--no-buildid-mmap"]
                if subprocess.run([*old_style, "true"], capture_output=True, check=False).returncode == 0:
                    record = old_style
                subprocess.run([*record, "-p", str(app.pid), "true"], capture_output=True, check=True)
                os.unlink("app")
                self.fix()
            finally:
                app.kill()
        self.assertEqual(Parsed("out.data").ids(self.home / "app"), [ID_A])

    def test_no_rights_is_not_file_gone(self):
        os.mkdir("private")
        app = self.program("private/app")
        self.record((app, identity(app)))
        os.chmod("private", 0)
        self.addCleanup(os.chmod, self.home / "private", 0o700)
        without_rights = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        said = subprocess.check_output([*without_rights, *self.command("fix", "-i", "in.data")], text=True)
        self.assertIn("no-permission", said)

    def test_a_stale_id_bit_hides_nothing(self):
        app = self.program()
        r = Recording()
        r.records = [r.mmap2(app, identity(app), misc=pd.USER | pd.HAS_ID)]
        r.write("in.data")
        self.fix()
        self.assertEqual(Parsed("out.data").ids(app), [ID_A])

    def test_plain_user_records_need_all_and_trust(self):
        app = self.program()
        r = Recording()
        r.records = [r.mmap(app)]
        r.write("in.data")
        self.assert_left(self.fix("--trust-path"))
        self.assert_left(self.fix("--all"), "no-identity")
        self.fix("--all", "--trust-path")
        self.assertEqual([record.data for record in Parsed("out.data").records], [r.mmap2(app, ID_A)])

    def test_kernel_modules_and_guests(self):
        app, module = self.program(), self.program("on-disk.ko")
        r = Recording()
        stats = f"{pd.STATS}v1 fixed=0 start={time.time_ns()} module.by_stats={ID_A.hex()}"
        r.features[pd.F_CMDLINE] = r.cmdline("perf", stats)
        r.table(
            ("/boot/vmlinux-1", b"host", pd.KERNEL, pd.NO_PID),
            ("/lib/by-table.ko.xz", b"module", pd.KERNEL, pd.NO_PID),
            ("[guest.kernel.kallsyms]", b"guest", pd.GUEST_KERNEL, 41),
            (app, ID_A, pd.USER, pd.NO_PID),
        )
        cases = (
            ("[kernel.kallsyms]_text", pd.KERNEL, pd.NO_PID, b"host"),
            ("[by_table]", pd.KERNEL, pd.NO_PID, b"module"),
            ("/lib/by-stats.ko", pd.KERNEL, pd.NO_PID, ID_A),
            (module, pd.KERNEL, pd.NO_PID, None),
            ("[guest.kernel.kallsyms]_text", pd.GUEST_KERNEL, 41, b"guest"),
            ("[guest.kernel.kallsyms]_text", pd.GUEST_KERNEL, 42, None),
            ("[kernel.kallsyms]_text", pd.GUEST_KERNEL, 42, None),
            ("[by_table]", pd.GUEST_KERNEL, 41, None),
            ("/lib/by-stats.ko", pd.GUEST_KERNEL, 41, None),
        )
        r.records = [r.mmap(path, misc=mode, pid=pid, when=0) for path, mode, pid, _ in cases]
        r.records.append(r.mmap2(app, identity(app), misc=pd.GUEST_USER))
        r.write("in.data")
        self.fix("--all", "--trust-path")
        self.assertEqual([record.build_id for record in Parsed("out.data").records], [c[3] for c in cases] + [None])

    def test_the_running_kernel_is_never_asked(self):
        r = Recording()
        r.records = [r.mmap("[kernel.kallsyms]_text", misc=pd.KERNEL, pid=pd.NO_PID, when=0)]
        r.write("in.data")
        self.assert_left(self.fix("--all", "--trust-path"), "not-recorded")

    def test_the_cache_takes_only_sampled_files_with_the_recorded_id(self):
        sampled, idle, replaced = (self.program(name, bytes([i]) * 20) for i, name in enumerate("abc", 1))
        Path(".perfconfig").write_text(f"[buildid]\ndir = {self.home}/cache\n")
        r = Recording()
        r.records = [r.mmap2(sampled, identity(sampled)), r.mmap2(idle, identity(idle), pid=8)]
        r.records += [r.mmap2(replaced, ID_B, pid=9), r.sample(0x10000), r.sample(0x10000, pid=9)]
        r.write("in.data")
        before = sampled.stat().st_ctime_ns
        self.assertEqual(self.fix("--cache")["cached"], 1)
        cache = "cache" if shutil.which("perf") else ".debug"
        self.assertEqual([path.read_bytes() for path in Path(cache).glob(".build-id/*/*/elf")], [sampled.read_bytes()])
        self.assertEqual(sampled.stat().st_ctime_ns, before)


class Report(support.TestCase):
    def test_what_counts_as_a_failure(self):
        r = Recording()
        harmless = ("//anon", "[heap]", "[stack]", "[vdso]", "/SYSV0000002a (deleted)", "/dev/zero (deleted)")
        r.records = [r.mmap2(path, ELSEWHERE) for path in harmless]
        r.records += [
            r.mmap2("/data", ELSEWHERE, misc=pd.USER | pd.DATA, prot=1),
            r.mmap2("/running", ELSEWHERE, when=0),
            r.mmap2("/upgraded (deleted)", ELSEWHERE),
            r.mmap2("/cold", ELSEWHERE),
            *[r.mmap2("/warm", ID_A)] * 4,
            r.mmap("/plain"),
            r.record(pd.LOST, 0, struct.pack("<QQ", 100, 5) + r.trailer(7, 1)),
            r.sample(1),
        ]
        r.write("in.data")
        report = self.report()
        self.assertEqual(report["records"], {"total": 17, "mmap": 1, "mmap2": 14, "sample": 1, "lost": 1, "lost_samples": 0})
        keys = ("eligible", "missing", "missing_from_kernel", "missing_synthesized", "plain", "faults", "lost", "fixed")
        self.assertEqual([report[key] for key in keys], [7, 3, 2, 1, 1, None, 5, 0])
        text = self.run_tool("report", "-i", "in.data").stdout.decode()
        self.assertIn("FAULTS unknown, LOST 5, NOT FIXED\n", text)
        self.assertIn("BUILD_ID fails: 3 (42.9%)\n", text)

    def test_samples_follow_time_forks_and_overlaps(self):
        r = Recording()
        r.records = [
            r.sample(0x10000, when=20),  # /a, whose record comes in the next round
            r.sample(0x10000, when=5),
            r.record(pd.ROUND, 0),
            r.mmap2("/a", ELSEWHERE, when=10),
            r.task(pd.FORK, 8, 7, 30),
            r.mmap2("/b", ELSEWHERE, start=0x14000, size=0x1000, when=40),
            r.sample(0x14000, when=50),  # /b
            r.sample(0x15000, when=50),  # /a
            r.sample(0x20000, when=50),
            r.sample(0x14000, pid=8, when=50),  # /a
            r.exec(8, 60),
            r.sample(0x14000, pid=8, when=70),
            r.task(pd.FORK, 7, 7, 80),
            r.task(pd.EXIT, 7, 7, 90),
            r.sample(0x14FFF, when=100),  # /b: one thread is left
            r.mmap2("//anon", ELSEWHERE, when=110),
            r.sample(0x14000, when=120),
        ]
        r.write("in.data")
        self.assertEqual([(row["path"], row["samples"]) for row in self.report()["files"]], [("/a", 3), ("/b", 2)])

    def test_paths_stay_text(self):
        r = Recording()
        r.records = [r.mmap2(b"/\x1b[2J\n\xff", ELSEWHERE)]
        r.write("in.data")
        self.assertEqual(self.report()["files"][0]["path"], r"/\x1b[2J\x0a\xff")
        for verb in ("report", "fix"):
            self.assertIn(rb"/\x1b[2J\x0a\xff", self.run_tool(verb, "-i", "in.data").stdout)


support.main()
