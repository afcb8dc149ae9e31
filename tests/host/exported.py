# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of export share: reading its results, folding perf's, and recordings of made-up stacks."""

import functools
import itertools
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import perfdata as pd
import support

START, STRIDE = 0x10000, 16
UNNAMED = "[unknown]"
SCRIPT_OPTIONS = ("-F", "comm,ip,sym,symoff,dso", "--no-demangle", "--max-stack", "2000")
FRAME = re.compile(r"\s*\w+ (.*?)(?:\+0x(\w+))? \(([^ ]*)\)\s*")


def parse_folded(text):
    stacks = Counter()
    for line in text.splitlines():
        stack, samples = line.rsplit(" ", 1)
        assert tuple(stack.split(";")) not in stacks, stack
        stacks[tuple(stack.split(";"))] = int(samples)
    return stacks


def rename(stacks, function):
    """Applies `function` to each stack, and adds up those that become the same."""
    result = Counter()
    for stack, samples in stacks.items():
        result[tuple(function(stack))] += samples
    return result


def without_offsets(stacks):
    """perf has one name for all that has none."""
    return rename(stacks, lambda stack: (UNNAMED if re.search(r"\+0x\w+$", frame) else frame for frame in stack))


def read_script(lines):
    """Counts the stacks of `perf script` with SCRIPT_OPTIONS. Each is a comm, and (name, offset, file) from the outermost on."""
    texts, sample = Counter(), []
    for line in lines:
        if line.strip():
            sample.append(line)
        elif sample:
            texts[tuple(sample)] += 1
            sample = []
    # perf ends a stack that it could not finish with an address of all ones.
    frames = {line: FRAME.fullmatch(line).groups() for line in {line for text in texts for line in text[1:]} if "f" * 16 not in line}
    # Versions of perf differ in whether they show the parameters of C++.
    mangled = [name for name, _, _ in frames.values() if name.startswith("_Z")]
    plain = dict(zip(mangled, subprocess.check_output(["c++filt", "-pi"], input="\n".join(mangled), text=True).splitlines()))
    # The header of a PLT is no function, and the latest perf shows the section's name.
    frames |= {line: (UNNAMED, offset, file) for line, (name, offset, file) in frames.items() if name == ".plt" and int(offset, 16) < 16}
    frames = {line: (plain.get(name, name).replace(";", ":"), offset, file) for line, (name, offset, file) in frames.items()}
    return rename(texts, lambda text: (text[0].strip(), *(frames[line] for line in reversed(text[1:]) if line in frames)))


def names_of(script):
    return rename(script, lambda stack: (stack[0], *(name for name, _, _ in stack[1:])))


@functools.cache
def symbols_of(file):
    """What nm lists in the file, and in its debug package."""
    script = r"""nm "$0" $(readelf -n "$0" | sed -n 's|.*Build ID: \(..\)\(.*\)|/usr/lib/debug/.build-id/\1/\2.debug|p') | c++filt -pi"""
    return subprocess.run(["sh", "-c", script, file], capture_output=True, text=True, check=False).stdout


@functools.cache
def addresses_in(file):
    addresses = defaultdict(set)
    for address, name in re.findall(r"^(\w+) \w (.*)$", symbols_of(file), re.MULTILINE):
        addresses[name].add(address)
    return addresses


@functools.cache
def data_in(file):
    return set(re.findall(r"^\w+ [BDRbdr] ([^@\n]*)", symbols_of(file), re.MULTILINE))


def is_no_code(name, file):
    return file == UNNAMED or ("/ld-linux" in file and name in data_in(file))


def is_past_init(name, offset):
    """On x86-64 _init is shorter than 32 bytes."""
    return name == "_init" and int(offset, 16) >= 32


def explains(theirs, ours, unwound, aliases):
    """Whether perf's stack is ours, but for what perf is known to get wrong or to leave out."""
    frames = theirs[1:]
    # Without frame pointers a caller can be any word. perf drops a whole chain for one that looks like a marker.
    if not unwound and not frames:
        return theirs[0] == ours[0]
    if unwound:
        # perf stops at code with no unwind table, or takes one more step: into nowhere, or into the loader's data.
        frames = tuple(itertools.dropwhile(lambda frame: is_no_code(frame[0], frame[2]), frames))
        # 6.1 skips callers in the dynamic loader, which the latest has as we do.
        frames = frames[max((at for at, frame in enumerate(frames) if "/ld-linux" in frame[2]), default=0) :]
    if theirs[0] != ours[0] or len(frames) >= len(ours) or (not unwound and len(frames) < len(ours) - 1):
        return False
    return all(
        name == our_name
        # perf does not read Go's table or MiniDebugInfo.
        or name == UNNAMED
        # It pairs the stubs of a PLT with relocations by their order, and stretches _init over the rest.
        or (our_name.endswith("@plt") and name.endswith(("@plt", "_init")))
        # That rest begins with the PLT's header, which has no name.
        or (is_past_init(name, offset) and our_name == UNNAMED)
        # A call can be the last instruction of a function. perf then names the one that follows.
        or (offset == "0" and level > 0)
        # Identical functions share one address, and any of their names is right.
        or (aliases and addresses_in(file)[name] & addresses_in(file)[our_name])
        for level, ((name, offset, file), our_name) in enumerate(zip(reversed(frames), reversed(ours)))
    )


def unexplained(ours, script, unwound=False):
    """The stacks of either side that have more samples than their like on the other."""
    ours, theirs = without_offsets(ours), Counter()
    # The true _init gets ours first.
    for stack, samples in sorted(script.items(), key=lambda item: any(is_past_init(*frame[:2]) for frame in item[0][1:])):
        names = (stack[0], *(name for name, _, _ in stack[1:]))
        same = min(samples, ours[names])
        ours[names] -= same
        theirs[stack] = samples - same
    ours, theirs = +ours, +theirs
    # Reading the symbols is slow, and seldom needed.
    for aliases in (False, True):
        offered = Counter()
        for their_stack, our_stack in itertools.product(theirs, ours):
            if explains(their_stack, our_stack, unwound, aliases):
                offered[their_stack] += ours[our_stack]
                offered[our_stack] += theirs[their_stack]
        if not (rest := ours + theirs - offered):
            break
    return list(rest)


def assemble(path, names):
    """A program with a function of each name, which may be any bytes. Returns its ID and their offsets."""
    stand_ins = [f"f{i}_".ljust(len(name), "x").encode() for i, name in enumerate(names)]
    source = b".globl _start\n_start:\n" + b"".join(
        b".type %s,@function\n%s: .zero %d\n.size %s,%d\n" % (name, name, STRIDE, name, STRIDE) for name in stand_ins
    )
    subprocess.run(["cc", "-nostdlib", "-static-pie", "-Wl,--build-id", "-xassembler", "-", "-o", path], input=source + b"# %r\n" % names, check=True)
    symbols = subprocess.check_output(["nm", path], text=True)
    first = int(re.search(r"(\w+) T _start", symbols)[1], 16)
    data = Path(path).read_bytes()
    renames = {stand_in: name.ljust(len(stand_in), b"\0") for stand_in, name in zip(stand_ins, names)}
    Path(path).write_bytes(re.sub(rb"(?<=\0)f\d+_x*(?=\0)", lambda found: renames.get(found[0], found[0]), data))
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", path], text=True))[1]
    return bytes.fromhex(build_id), {name: first + i * STRIDE for i, name in enumerate(names)}


class MadeProfile:
    """A recording whose samples have the stacks that a test asks for, in a program with the given functions."""

    def __init__(self, path, names, events=1):
        self.path = Path(path).resolve()
        # The first one shares its address with _start.
        self.build_id, self.offsets = assemble(self.path, [b"padding", *map(self.encode, names)])
        fields = pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME | pd.PERIOD | pd.CALLCHAIN
        self.recording = pd.Recording(sample_types=(fields,) * events)
        self.start(7, "app")

    @staticmethod
    def encode(name):
        return name if isinstance(name, bytes) else name.encode()

    def start(self, pid, comm):
        r = self.recording
        r.records.append(r.record(pd.COMM, pd.EXEC, r.pack("II16s", pid, pid, self.encode(comm)) + r.trailer(pid, 900)))
        r.records.append(r.mmap2(self.path, self.build_id, start=START, size=1 << 24, pid=pid))

    def add(self, stack, samples=1, **options):
        """`stack` has the outermost first. Each is a name, or an offset in the program."""
        chain = [START + (f if isinstance(f, int) else self.offsets[self.encode(f)] + 4) for f in reversed(stack)]
        self.recording.records += [self.recording.sample(chain[0], chain=(pd.CONTEXT_USER, *chain), **options)] * samples
        return self

    def write(self, path="in.data"):
        return self.recording.write(path)


class TestCase(support.TestCase):
    def folded(self, *arguments):
        return parse_folded(self.run_tool("export", "-o", "-", *(arguments or ["in.data"])).stdout.decode())

    def script(self, perf, *options):
        return read_script(self.perf(perf, "script", "in.data", *SCRIPT_OPTIONS, *options).splitlines())

    def assert_as_perf(self, script, unwound=False):
        ours = self.folded("in.data", "--no-inline")
        self.assertEqual(ours.total(), script.total())
        self.assertEqual(unexplained(ours, script, unwound), [])
        return ours
