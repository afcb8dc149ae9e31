# SPDX-License-Identifier: GPL-2.0-only
"""Builds and parses recordings. It shares no code with the product, and real perf reads what it builds."""

import ctypes
import os
import struct
import time
from dataclasses import dataclass, field
from pathlib import Path

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 4, 7, 9, 10, 13
ATTR, TRACING_DATA, BUILD_ID, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = 64, 66, 67, 68, 71, 80, 81, 83
F_BUILD_ID, F_HOSTNAME, F_RELEASE, F_ARCH, F_CPUS, F_CMDLINE = 2, 3, 4, 6, 7, 11
F_AUXTRACE, F_DIRECTORY, F_COMPRESSED, F_CLOCK = 18, 24, 27, 29
KERNEL, USER, GUEST_KERNEL, GUEST_USER, DATA, EXEC, HAS_ID = 1, 2, 4, 5, 1 << 13, 1 << 13, 1 << 14
IP, TID, TIME, ID, CPU, PERIOD, STREAM_ID, IDENTIFIER = 1, 2, 4, 1 << 6, 1 << 7, 1 << 8, 1 << 9, 1 << 16
CALLCHAIN, CONTEXT_USER = 1 << 5, 2**64 - 512
MAGIC = 0x32454C4946524550
NO_PID = 0xFFFFFFFF
STATS = "buildidctl-stats:"


def padded(data, unit=8):
    return data + bytes(-len(data) % unit)


@dataclass
class Recording:
    """Its methods give records as bytes. `records` holds those that go into the file."""

    order: str = "<"
    pipe: bool = False
    old_magic: bool = False
    long_size: int = 8
    attr_size: int = 128
    attrs_last: bool = False
    chunk_type: int = 0
    chunk_size: int = 100
    sample_types: tuple = (IP | TID | TIME | PERIOD,)
    records: list = field(default_factory=list)
    features: dict = field(default_factory=dict)

    def __post_init__(self):
        host = os.uname()
        self.features = {
            F_HOSTNAME: self.string(host.nodename),
            F_RELEASE: self.string(host.release),
            F_ARCH: self.string(host.machine),
            F_CPUS: self.pack("II", 1, 1),
            F_CMDLINE: self.cmdline("perf", "record"),
            F_CLOCK: self.pack("IIQQ", 1, 1, time.time_ns(), 0),
            **self.features,
        }
        if self.chunk_type:
            self.features[F_COMPRESSED] = self.pack("5I", 0, 1, 1, 1, 4096)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        data = padded(text.encode() + b"\0", 64)
        return self.pack("I", len(data)) + data

    def cmdline(self, *words):
        return self.pack("I", len(words)) + b"".join(map(self.string, words))

    def record(self, kind, misc, body=b""):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def fields(self, wanted, event, pid, when, ip=0):
        values = {IP: ip, TIME: when, PERIOD: 1, CPU: 0}
        return b"".join(
            self.pack("II", pid, pid) if bit == TID else self.pack("Q", values.get(bit, 100 + event))
            for bit in wanted
            if self.sample_types[event] & bit
        )

    def trailer(self, pid, when, event=0):
        return self.fields((TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER), event, pid, when)

    def sample(self, ip, pid=7, when=2000, misc=USER, event=0, chain=()):
        wanted = (IDENTIFIER, IP, TID, TIME, ID, STREAM_ID, CPU, PERIOD)
        callers = self.pack(f"{len(chain) + 1}Q", len(chain), *chain) if self.sample_types[event] & CALLCHAIN else b""
        return self.record(SAMPLE, misc, self.fields(wanted, event, pid, when, ip) + callers)

    def mmap2(self, path, what, start=0x10000, size=0x10000, pid=7, when=1000, misc=USER, prot=5, event=0, flags=2):
        """`what` is a build ID, or (major, minor, inode, generation)."""
        if isinstance(what, bytes):
            misc, what = misc | HAS_ID, struct.pack("B3x20s", len(what), what)
        else:
            what = self.pack("IIQQ", *what)
        body = self.pack("IIQQQ", pid, pid, start, size, 0) + what + self.pack("II", prot, flags if prot else 0)
        return self.record(MMAP2, misc, body + padded(os.fsencode(path) + b"\0") + self.trailer(pid, when, event))

    def mmap(self, path, start=0x10000, size=0x10000, pid=7, when=1000, misc=USER, event=0):
        body = self.pack("IIQQQ", pid, pid, start, size, 0) + padded(os.fsencode(path) + b"\0")
        return self.record(MMAP, misc, body + self.trailer(pid, when, event))

    def task(self, kind, pid, parent, when):
        return self.record(kind, 0, self.pack("IIIIQ", pid, parent, pid, parent, when) + self.trailer(pid, when))

    def exec(self, pid, when):
        return self.record(COMM, EXEC, self.pack("II8s", pid, pid, b"app") + self.trailer(pid, when))

    def auxtrace(self, payload):
        return self.record(AUXTRACE, 0, self.pack("QQQ4I", len(payload), 0, 0, 0, 0, 0, 0)) + payload

    def table_row(self, path, build_id, mode, machine):
        body = self.pack("I20sB3x", machine, build_id, len(build_id)) + padded(os.fsencode(path) + b"\0", 64) + bytes(4)
        return self.record(BUILD_ID if self.pipe else 0, mode | 1 << 15, body)

    def table(self, *entries):
        """Each entry is (path, ID, cpumode, machine)."""
        self.features[F_BUILD_ID] = b"".join(self.table_row(*entry) for entry in entries)

    def attr(self, sample_type):
        bits = (8, 18, 23, 34)  # mmap, sample_id_all, mmap2, build_id
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in bits)
        return self.pack("IIQQQQQ", 1, self.attr_size, 0, 1, sample_type, 0, flags).ljust(self.attr_size, b"\0")

    def body(self, records):
        data = b"".join(records)
        if not self.chunk_type:
            return data
        # A zstd frame that never ends, made of stored blocks. Records straddle them.
        chunks, frame = [], b"\x28\xb5\x2f\xfd\x00\x40"
        for at in range(0, len(data), self.chunk_size):
            block = data[at : at + self.chunk_size]
            block, frame = frame + (len(block) << 3).to_bytes(3, "little") + block, b""
            if self.chunk_type == COMPRESSED2:
                block = padded(self.pack("Q", len(block)) + block)
            chunks.append(self.record(self.chunk_type, 0, block))
        return b"".join(chunks)

    def magic(self):
        return b"PERFFILE" if self.old_magic else self.pack("Q", MAGIC)

    def pipe_bytes(self):
        head = [self.record(ATTR, 0, self.attr(t) + self.pack("Q", 100 + i)) for i, t in enumerate(self.sample_types)]
        for number, data in sorted(self.features.items()):
            head.append(data if number == F_BUILD_ID else self.record(FEATURE, 0, self.pack("Q", number) + data))
        head.append(self.record(FEATURE, 0, self.pack("Q", 32)))
        return self.magic() + self.pack("Q", 16) + b"".join(head) + self.body(self.records)

    def attr_section(self, at):
        ids = b"".join(self.pack("Q", 100 + i) for i in range(len(self.sample_types)))
        attrs = b"".join(self.attr(t) + self.pack("QQ", at + 8 * i, 8) for i, t in enumerate(self.sample_types))
        return ids + attrs, (at + len(ids), len(attrs))

    def __bytes__(self):
        if self.pipe:
            return self.pipe_bytes()
        data, features = self.body(self.records), dict(self.features)
        before, attrs = (b"", None) if self.attrs_last else self.attr_section(104)
        begin = 104 + len(before)
        index = [(begin + at, 48) for at, record in split(self.order, data) if record.kind == AUXTRACE]
        if index:
            features[F_AUXTRACE] = self.pack("Q", len(index)) + b"".join(self.pack("QQ", *e) for e in index)

        table, sections = b"", b""
        for _, section in sorted(features.items()):
            table += self.pack("QQ", begin + len(data) + 16 * len(features) + len(sections), len(section))
            sections += section
        rest = before + data + table + sections
        if self.attrs_last:
            after, attrs = self.attr_section(104 + len(rest))
            rest += after

        bitmap = sum(1 << number for number in features).to_bytes(32, "little")
        if self.order == ">":
            bitmap = reverse_words(bitmap, self.long_size)
        return self.magic() + self.pack("8Q", 104, self.attr_size + 16, *attrs, begin, len(data), 0, 0) + bitmap + rest

    def write(self, path):
        Path(path).write_bytes(bytes(self))
        return path


def reverse_words(data, size):
    return b"".join(data[at : at + size][::-1] for at in range(0, len(data), size))


@dataclass(slots=True)
class Record:
    kind: int
    misc: int
    data: bytes

    @property
    def path(self):
        return os.fsdecode(self.data[72 if self.kind == MMAP2 else 40 :].split(b"\0")[0])

    @property
    def build_id(self):
        return self.data[44 : 44 + self.data[40]] if self.kind == MMAP2 and self.misc & HAS_ID else None


def split(order, data):
    """Gives (offset, record) as far as the records are whole. A record includes its payload."""
    at = 0
    while at + 8 <= len(data):
        kind, misc, size = struct.unpack_from(order + "IHH", data, at)
        if kind in (TRACING_DATA, AUXTRACE):
            size += struct.unpack_from(order + ("Q" if kind == AUXTRACE else "I"), data, at + 8)[0]
        if size < 8 or at + size > len(data):
            return
        yield at, Record(kind, misc, data[at : at + size])
        at += size


class Buffer(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("position", ctypes.c_size_t))


class Unpacker:
    def __init__(self):
        self.zstd = ctypes.CDLL("libzstd.so.1")
        self.zstd.ZSTD_createDStream.restype = ctypes.c_void_p
        self.stream = ctypes.c_void_p(self.zstd.ZSTD_createDStream())
        self.room = ctypes.create_string_buffer(1 << 24)

    def __call__(self, chunk):
        source, target = Buffer(chunk, len(chunk)), Buffer(ctypes.cast(self.room, ctypes.c_char_p), len(self.room))
        while source.position < source.size:
            assert self.zstd.ZSTD_decompressStream(self.stream, ctypes.byref(target), ctypes.byref(source)) >= 0
        return ctypes.string_at(self.room, target.position)


class Parsed:
    """`records` are unpacked, and without those that a pipe has in place of a header."""

    def __init__(self, path):
        path = Path(path)
        raw = self.raw = (path / "data" if path.is_dir() else path).read_bytes()
        self.order = "<" if raw[8] else ">"
        self.pipe = self.unpack("Q", raw, 8) == (16,)
        self.features, self.attrs, self.records, self.chunks = {}, [], [], []
        self.add(raw[16:] if self.pipe else self.read_sections(raw))
        for part in sorted(path.glob("data.*")):
            self.add(part.read_bytes())

    def unpack(self, layout, data, at=0):
        return struct.unpack_from(self.order + layout, data, at)

    def section(self, at):
        offset, size = self.unpack("QQ", self.raw, at)
        assert offset + size <= len(self.raw)
        return self.raw[offset : offset + size]

    def read_sections(self, raw):
        entry, first, size, begin, length = self.unpack("5Q", raw, 16)
        self.attrs = [raw[at : at + entry - 16] + self.section(at + entry - 16) for at in range(first, first + size, entry)]
        bitmap = raw[72:104]
        if self.order == ">":
            bitmap = reverse_words(bitmap, 4 if bitmap[3] & 1 << F_HOSTNAME else 8)
        numbers = [n for n in range(256) if int.from_bytes(bitmap, "little") >> n & 1]
        self.features = {n: self.section(begin + length + 16 * i) for i, n in enumerate(numbers)}
        return self.section(40)

    def add(self, data):
        unpacker, left = None, b""
        for _, record in split(self.order, data):
            if record.kind in (COMPRESSED, COMPRESSED2):
                unpacker = unpacker or Unpacker()
                body = record.data[8:]
                chunk = unpacker(body[8 : 8 + self.unpack("Q", body)[0]] if record.kind == COMPRESSED2 else body)
                self.chunks.append((record.kind, len(chunk)))
                inner = [found for _, found in split(self.order, left + chunk)]
                self.records += inner
                left = (left + chunk)[sum(len(found.data) for found in inner) :]
            elif self.pipe and record.kind == ATTR:
                self.attrs.append(record.data[8:])
            elif self.pipe and record.kind == FEATURE:
                self.features[self.unpack("Q", record.data, 8)[0]] = record.data[16:]
            else:
                self.records.append(record)

    @property
    def cmdline(self):
        data, at, words = self.features[F_CMDLINE], 4, []
        for _ in range(self.unpack("I", data)[0]):
            (size,) = self.unpack("I", data, at)
            words.append(data[at + 4 : at + 4 + size].rstrip(b"\0").decode())
            at += 4 + size
        return words

    @property
    def stats(self):
        version, *fields = self.cmdline[-1].split()
        assert version == STATS + "v1"
        return dict(text.split("=") for text in fields)

    @property
    def table(self):
        """The rows of the feature, and then the BUILD_ID records, as Recording.table() takes them."""
        rows = [row for _, row in split(self.order, self.features.get(F_BUILD_ID, b""))]
        rows += [record for record in self.records if record.kind == BUILD_ID]
        return [
            (os.fsdecode(r.data[36:].split(b"\0")[0]), r.data[12 : 12 + r.data[32]], r.misc & 7, *self.unpack("I", r.data, 8))
            for r in rows
        ]

    @property
    def auxtrace_targets(self):
        """The headers of the records that the AUXTRACE index points at."""
        index = self.features.get(F_AUXTRACE, bytes(8))
        entries = (self.unpack("QQ", index, 8 + 16 * i) for i in range(self.unpack("Q", index)[0]))
        return [self.raw[offset : offset + size] for offset, size in entries]

    def ids(self, path):
        return [r.build_id for r in self.records if r.kind in (MMAP, MMAP2) and r.path == str(path)]
