# SPDX-License-Identifier: GPL-2.0-only
"""The right names of an address, as binutils and Go's own tools give them."""

import bisect
import functools
import re
import subprocess
import tempfile
from pathlib import Path


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options).stdout


class Extents:
    """Takes (start, size, name). They may overlap."""

    def __init__(self, rows):
        self.rows = sorted(rows)
        self.longest = max((size for _, size, _ in self.rows), default=0)

    @functools.cache  # noqa: B019
    def at(self, address):
        low, high = (bisect.bisect_left(self.rows, (limit,)) for limit in (address - self.longest, address + 1))
        return {name for start, size, name in self.rows[low:high] if address < start + size}


def jit_map(text):
    return Extents((int(a, 16), int(b, 16), name) for a, b, name in re.findall(r"(?m)^(\w+) ([0-9a-fx]+) (.*)", text))


@functools.cache
def code_segments(path):
    """(offset, address, size) of each."""
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ [RW ]+E", output("readelf", "-lW", path))
    return [[int(number, 16) for number in row] for row in rows]


def address_of(path, offset):
    return next((offset - at + address for at, address, size in code_segments(path) if 0 <= offset - at < size), 0)


@functools.cache
def code_sections(path):
    rows = re.findall(r"\] (\S+) +\w+ +(\w+) \w+ (\w+) \w+ +\w*X", output("readelf", "-SW", path))
    return [(int(start, 16), int(size, 16), name) for name, start, size in rows]


@functools.cache
def functions(path, dynamic=False):
    """In a full table, a function with no size reaches to the next one, or to the end of its section."""
    text = output("nm", "-Sp", "--defined-only", *["-D"] * dynamic, path)
    found = re.findall(r"(?m)^(\w+) (?:(\w\w+) )?[TtWi] ([^@\n]+)", text)
    rows = [(int(start, 16), int(size or "0", 16), name) for start, size, name in found]
    ends = sorted({row[0] for row in rows} | {start + size for start, size, _ in code_sections(path)})

    def reach(start):
        following = bisect.bisect_right(ends, start)
        return 0 if dynamic or following == len(ends) else ends[following] - start

    return Extents((start, size or reach(start), name) for start, size, name in rows)


@functools.cache
def stubs(path):
    """A stub whose target has no dynamic symbol is called "@plt"."""
    sections = [row for row in code_sections(path) if row[2].startswith(".plt")]
    text = output("objdump", "-d", *(f"-j{name}" for _, _, name in sections), path) if sections else ""
    found = [(int(start, 16), name) for start, name in re.findall(r"(?m)^(\w+) <(.*@plt)>:", text)]
    ends = sorted({start for start, _ in found} | {start + size for start, size, _ in sections})
    return Extents(
        (start, ends[bisect.bisect_right(ends, start)] - start, re.sub(r"^\*ABS\*.*@", "@", name))
        for start, name in found
    )


def is_in_plt_header(path, address):
    return any(name == ".plt" and 0 <= address - start < 16 for start, _, name in code_sections(path))


def installed_debug_file(path):
    found = re.search(r"Build ID: (\w\w)(\w+)", output("readelf", "-n", path))
    debug = found and Path(f"/usr/lib/debug/.build-id/{found[1]}/{found[2]}.debug")
    return str(debug) if debug and debug.exists() else path


def go_functions(path, addresses):
    """For a stripped PIE of Go 1.18 or 1.19. Go's reader needs a section and a symbol, so a copy gets them."""
    data, sections = Path(path).read_bytes(), output("readelf", "-SW", path)
    if ".noptrdata" not in sections or ".symtab" in sections or ".gopclntab" in sections:
        return {}
    address, offset = (int(number, 16) for number in re.search(r"\.data\.rel\.ro +\w+ +(\w+) (\w+)", sections).groups())
    table = data.index(bytes.fromhex("f0ffffff00000108"), offset)
    text = re.search(rf"(?m)^0*{address + table - offset + 24:x} .*RELATIVE +(\w+)", output("readelf", "-rW", path))[1]
    with tempfile.NamedTemporaryFile() as part, tempfile.NamedTemporaryFile() as copy:
        Path(part.name).write_bytes(data[table:])
        additions = [f"--add-section=.gopclntab={part.name}", f"--add-symbol=runtime.text=0x{text}"]
        subprocess.run(["objcopy", *additions, path, copy.name], check=True)
        lines = output("go", "tool", "addr2line", copy.name, input="".join(f"{at:#x}\n" for at in addresses))
    return {at: name for at, name in zip(addresses, lines.splitlines()[::2], strict=True) if name != "?"}
