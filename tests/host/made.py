# SPDX-License-Identifier: GPL-2.0-only
"""Made recordings with all that a replay follows."""

from dataclasses import dataclass

import perfdata as pd

READ, RAW, BRANCHES, REGISTERS, STACK = 1 << 4, 1 << 10, 1 << 11, 1 << 12, 1 << 13
KSYMBOL, DEFERRED = 17, 22
CONTEXT_KERNEL, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 640
BASIC = pd.IP | pd.TID | pd.TIME | pd.PERIOD
TEXT = 0xFFFFFFFF81000000


@dataclass
class Made(pd.Recording):
    """A recording with threads, and with the fields of a sample that follow its period."""

    read_format: int = 0
    branch_type: int = 0
    registers: int = 0
    more_flags: tuple = ()

    def attr(self, sample_type):
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in (8, 18, 23, *self.more_flags))
        config = self.sample_types.index(sample_type)
        head = self.pack("IIQQQQQ", 1, self.attr_size, config, 1, sample_type, self.read_format, flags).ljust(72, b"\0")
        return (head + self.pack("QQI", self.branch_type, self.registers, 64)).ljust(self.attr_size, b"\0")

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def hit(self, ip, when, pid=7, tid=None, misc=pd.USER, rest=b""):
        event = self.words(100) if self.sample_types[0] & pd.ID else b""
        return self.record(pd.SAMPLE, misc, self.pack("QIIQ", ip, pid, tid or pid, when) + event + self.words(1) + rest)

    def thread(self, kind, pid, tid, when):
        return self.record(kind, 0, self.pack("IIIIQ", pid, pid, tid, pid, when) + self.trailer(pid, when))

    def name(self, pid, tid, name, when):
        return self.record(pd.COMM, 0, self.pack("II16s", pid, tid, name.encode()) + self.trailer(pid, when))

    def file(self, path, start, when, size=0x1000, pid=7, offset=0, **options):
        record = self.mmap2(path, (8, 1, len(path), 1), start, size, pid, when, **options)
        return record[:32] + self.words(offset) + record[40:]

    def anonymous(self, start, when, size=0x1000, pid=7, **options):
        return self.mmap2("//anon", (0, 0, 0, 0), start, size, pid, when, **options)

    def kernel(self):
        return self.mmap("[kernel.kallsyms]_text", TEXT, 0x100000, pd.NO_PID, 0, pd.KERNEL)

    def ksymbol(self, name, start, size, when, ends=False):
        body = self.pack("QIHH", start, size, 1, ends) + pd.padded(name.encode() + b"\0")
        return self.record(KSYMBOL, 0, body + self.trailer(0, when))
