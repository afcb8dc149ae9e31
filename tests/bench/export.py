# SPDX-License-Identifier: GPL-2.0-only
"""The measuring for export.bench."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "host"))
import exported
import programs

RUNS = int(sys.argv[1]) if sys.argv[1:] else 3
SCALE = float(sys.argv[2]) if sys.argv[2:] else 1
EXPORT = [os.environ["BUILDIDCTL"], "--socket", "no-daemon", "export", "-i", "in.data"]
PERFS = {"6.1": os.environ["PERF_6_1"], "latest": os.environ["PERF_LATEST"]}
SAMPLY = os.environ["SAMPLY"]
LIMIT = 240  # seconds for one run


def record(command, *options):
    """With a buffer that is large enough to lose nothing."""
    subprocess.run([PERFS["6.1"], "record", "-q", "--buildid-all", "-e", "cpu-clock", "-m", "16M", "-o", "in.data", *options, *command], capture_output=True, check=True)
    os.sync()


def run_once(command):
    """Returns the wall and CPU seconds and the peak resident MiB, or None after the time limit."""
    began = time.perf_counter()
    # GNU time is small. A child of ours would inherit our peak.
    timed = ["timeout", str(LIMIT), "time", "-o", "peak", "-f", "%M", *command]
    child = subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode == 124:
        return None
    if child.returncode != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, int(Path("peak").read_text()) / 1024


def measure(commands):
    """The commands take turns, so that a busy moment hits them alike. One that takes a minute runs once."""
    runs = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            if all(run and run[0] < 60 for run in runs[name]):
                runs[name].append(run_once(command))
    print(f"{'':34}  wall s   CPU s  peak MiB   times the first: wall    CPU")
    first = [statistics.median(column) for column in zip(*next(iter(runs.values())))]
    for name, results in runs.items():
        if None in results:
            print(f"{name:34} stopped after {LIMIT} s {f'> {LIMIT / first[0]:.0f}':>29}")
            continue
        wall, cpu, peak = (statistics.median(column) for column in zip(*results))
        print(f"{name:34} {wall:7.2f} {cpu:7.2f} {peak:9.1f} {wall / first[0]:23.1f} {cpu / first[1]:6.1f}", flush=True)


def ours():
    return exported.parse_folded(Path("out.folded").read_text())


def race(title, unwound=False):
    print(f"\n{title}: {os.path.getsize('in.data') / 1e6:.0f} MB, load {os.getloadavg()[0]:.1f}")
    commands = {f"export to {ending}": [*EXPORT, "--no-inline", "-o", f"out{ending}"] for ending in (".folded", ".html", ".pb.gz")}
    commands |= {f"perf script --no-inline, {v}": [perf, "script", "-i", "in.data", "--no-inline"] for v, perf in PERFS.items()}
    if SAMPLY:
        commands["samply import"] = [SAMPLY, "import", "in.data", "--save-only", "--unstable-presymbolicate", "-o", "samply.json.gz"]
    measure(commands)

    judge = [PERFS["6.1"], "script", "-i", "in.data", "--no-inline", *exported.SCRIPT_OPTIONS]
    with subprocess.Popen(judge, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as perf:
        script = exported.read_script(perf.stdout)
    stacks = ours()
    differences = exported.unexplained(stacks, script, unwound)
    if differences or stacks.total() != script.total():
        sys.exit(f"{stacks.total()} samples against perf's {script.total()}, and these differ: {differences[:4]}")
    print(f"{stacks.total()} samples in {len(stacks)} stacks, which agree with perf's")
    return stacks


def is_within(outer, inner):
    frames = iter(outer)
    return all(frame in frames for frame in inner)


def race_with_inlines(plain):
    print("\nThe same, with inlined functions")
    peers = {f"perf script --inline, {v}": [perf, "script", "-i", "in.data", "--inline"] for v, perf in PERFS.items()}
    measure({"export to .folded": [*EXPORT, "-o", "out.folded"]} | peers)
    stacks = ours()
    hottest, _ = plain.most_common(1)[0]
    frames = [sum(len(stack) * samples for stack, samples in side.items()) for side in (plain, stacks)]
    if stacks.total() != plain.total() or frames[1] <= frames[0] or not any(is_within(stack, hottest) for stack in stacks):
        sys.exit("The stacks with inlined functions do not hold those without")
    print(f"{frames[1] - frames[0]} of {frames[1]} frames are inlined")


def lua(seconds):
    run = programs.Run(Path.cwd(), seconds)
    programs.lua_with_debug_package(run)
    return run.command


def main():
    for seconds, title in (1.8, "A tenth of the next, for the memory"), (18, "Lua, which keeps no frame pointers, so the chains are short"):
        record(lua(seconds * SCALE), "-g", "-c", "20000")
        race(title)

    go = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    subprocess.run(["go", "build", "-o", "gofmt", "cmd/gofmt"], check=True)
    record(["./gofmt", "-l", *[f"{go}/src/net"] * int(12 * SCALE + 1)], "-g", "-c", "25000")
    race("gofmt, with deep chains")

    record(lua(10 * SCALE), "--call-graph", "dwarf,4096", "-c", "100000")
    race("Lua, with copies of the stack", unwound=True)
    record(["java", "-Xcomp", "-XX:-TieredCompilation", "-version"], "--call-graph", "dwarf,16384", "-c", str(int(50000 / SCALE)))
    race_with_inlines(race("The JVM's compiler, which is C++, with copies of the stack", unwound=True))


with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as directory:
    os.chdir(directory)
    os.environ.update(HOME=directory, DEBUGINFOD_URLS="")
    main()
