# SPDX-License-Identifier: GPL-2.0-only
"""Programs as others ship them, each with some work to do. tests/system/names/tools.sh fetches them.

    run = program.stage(directory, seconds)    copies it there, and says how to record it
    run.deploy()                               puts another program at each path, and removes the JIT's files
"""

import dataclasses
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

DEBIAN, CONDA = (os.environ.get(name) for name in ("DEBIAN_PROGRAMS", "CONDA_PROGRAMS"))
AGE_RECIPIENT = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"

LUA = """
while os.clock() < SECONDS do
  local words = {}
  for i = 1, 2000 do words[i] = ("w%d"):format(i * 7919 % 2003):upper() end
  table.sort(words)
  table.concat(words, " "):gsub("%d+", tonumber)
end
"""
NODE = """
function collatz(n) { let steps = 0; for (; n > 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2; return steps }
while (process.cpuUsage().user < SECONDS * 1e6)
  JSON.parse(JSON.stringify(Array.from({length: 2000}, (_, i) => ({i, steps: collatz(i)}))))
"""
JAVA = """
import java.lang.management.ManagementFactory;
import java.util.TreeMap;
public class Work {
  static int collatz(long n) { int steps = 0; for (; n > 1; steps++) n = n % 2 == 1 ? 3 * n + 1 : n / 2; return steps; }
  public static void main(String[] arguments) {
    while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < SECONDS * 1e9) {
      TreeMap<Integer, Integer> counts = new TreeMap<>();
      for (int i = 0; i < 20000; i++) counts.merge(collatz(i), 1, Integer::sum);
    }
  }
}
"""
PYTHON = """
import time
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
while time.process_time() < SECONDS: sorted(str(fibonacci(i)) for i in range(18))
"""


@dataclasses.dataclass
class Run:
    directory: Path
    seconds: float  # of CPU time, roughly
    command: list = dataclasses.field(default_factory=list)  # to be run in `directory`
    options: list = dataclasses.field(default_factory=list)  # for perf record
    originals: dict = dataclasses.field(default_factory=dict)  # for each copy, the file that it was made from
    unstripped: dict = dataclasses.field(default_factory=dict)  # and one with all its symbols, where there is one
    secret: set = dataclasses.field(default_factory=set)  # copies whose unstripped file only the judge has
    needs_map: bool = False  # perf has no other source for its JIT's names
    extras: list = dataclasses.field(default_factory=list)  # what else goes with the deploy

    def copy(self, original, name):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        shutil.copy(original, path)
        self.originals[str(path)] = str(original)
        return str(path)

    def write(self, name, text):
        (self.directory / name).write_text(text.replace("SECONDS", str(self.seconds)))
        return name

    def deploy(self, pids=()):
        """Returns the text of the maps of those processes."""
        for path in self.originals:
            shutil.copy(os.environ["BUILDIDCTL"], f"{path}.new")
            os.rename(f"{path}.new", path)
        maps = [path for pid in pids if (path := Path(f"/tmp/perf-{pid}.map")).exists()]
        text = "".join(path.read_text(errors="replace") for path in maps)
        for path in [*maps, *self.extras, *self.directory.glob("jit-*.dump")]:
            path.unlink()
        return text


def from_conda(run, name):
    (run.directory / "lib").symlink_to(f"{CONDA}/lib")
    return run.copy(f"{CONDA}/bin/{name}", f"bin/{name}")


def lua_with_debug_package(run):
    lua = run.copy(f"{DEBIAN}/usr/bin/lua5.4", "bin/lua")
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", lua], text=True))[1]
    run.unstripped[lua] = f"{DEBIAN}/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    # The debug link finds it here, with no package installed.
    run.extras = [Path(shutil.copy(run.unstripped[lua], run.directory / "bin"))]
    run.command = [lua, run.write("work.lua", LUA)]


def lua_stripped(run):
    lua_with_debug_package(run)
    run.extras.pop().unlink()
    run.secret.add(run.command[0])


def age(run):
    with open(run.directory / "zeros", "wb") as zeros:
        zeros.truncate(int(run.seconds * 200e6))
    run.command = [run.copy(f"{DEBIAN}/usr/bin/age", "bin/age"), "-a", "-r", AGE_RECIPIENT, "-o", os.devnull, "zeros"]


def gofmt(run):
    subprocess.run(["strip", "-o", run.directory / "gofmt", f"{CONDA}/go/bin/gofmt"], check=True)
    program = run.copy(run.directory / "gofmt", "bin/gofmt")
    run.unstripped[program] = f"{CONDA}/go/bin/gofmt"
    run.command = [program, "-l", *[f"{CONDA}/go/src/go/parser/parser.go"] * int(run.seconds * 50)]


def lua_from_conda(run):
    run.command = [from_conda(run, "lua"), run.write("work.lua", LUA)]


def ninja(run):
    edges = (f"build out/{i}.o: cc | out/{i // 2}.h\nbuild out/{i}.h: phony\n" for i in range(int(run.seconds * 15e4)))
    run.write("build.ninja", "rule cc\n  command = cc -c -o $out\n" + "".join(edges))
    run.command = [from_conda(run, "ninja"), "-t", "commands"]


def node(run):
    run.command = [run.copy(shutil.which("node"), "bin/node"), "--perf-basic-prof", run.write("work.js", NODE)]
    run.needs_map = True


def node_with_jitdump(run):
    """It writes its map too, for a judge."""
    node(run)
    run.command.insert(1, "--perf-prof")
    run.options, run.needs_map = ["-k", "mono"], False


def java(run):
    home = Path(shutil.which("javac")).resolve().parent.parent
    subprocess.run(["cp", "-rs", home, run.directory / "jdk"], check=True)
    for name in ("lib/libjli.so", "lib/server/libjvm.so"):
        run.copy(home / name, f"jdk/{name}")
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", run.write("Work.java", JAVA)], cwd=run.directory, check=True)
    options = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"]
    run.command = [run.copy(home / "bin/java", "jdk/bin/java"), *options, "-XX:-UsePerfData", "Work"]
    run.needs_map = True


def python(run):
    """Its functions are callers only, as they do no more than call the interpreter."""
    run.command = [from_conda(run, "python3"), "-B", "-X", "perf", run.write("work.py", PYTHON)]
    run.options, run.needs_map = ["-g"], True


@dataclasses.dataclass(frozen=True)
class Program:
    title: str
    prepare: Callable
    source: str | None  # is None or empty where it is missing
    hot: str  # a part of a name that has 4% of the samples or more, so that no profile lacks it by chance

    @property
    def name(self):
        return self.prepare.__name__

    def stage(self, directory, seconds):
        run = Run(Path(directory), seconds)
        self.prepare(run)
        return run


PROGRAMS = [
    Program("Debian's Lua, stripped", lua_stripped, DEBIAN, "lua_"),
    Program("The same, with its debug package", lua_with_debug_package, DEBIAN, "auxsort"),
    Program("Debian's age: Go 1.19, stripped", age, DEBIAN, "encoding/base64."),
    Program("The newest Go's gofmt, stripped", gofmt, CONDA, "go/printer."),
    Program("conda-forge's Lua, with no ID", lua_from_conda, CONDA, "auxsort"),
    Program("conda-forge's ninja: C++, with no ID", ninja, CONDA, "State::"),
    Program("node with a map", node, shutil.which("node"), "work.js"),
    Program("node with a jitdump", node_with_jitdump, shutil.which("node"), "work.js"),
    Program("Java with a map", java, shutil.which("javac"), "Work."),
    Program("conda-forge's Python with `-X perf`", python, CONDA, "py::fibonacci"),
]
