# SPDX-License-Identifier: GPL-2.0-only
"""fuzz.py FUZZER [OPTION...]: runs the fuzzer from one seed of each format."""

import itertools
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import perfdata as pd

TYPES = (pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME, pd.IDENTIFIER | pd.IP | pd.TID | pd.CPU | pd.CALLCHAIN)

with tempfile.TemporaryDirectory() as corpus:
    for number, (order, pipe, chunk_type) in enumerate(itertools.product("<>", (False, True), (0, 81, 83))):
        r = pd.Recording(order, pipe, chunk_type=chunk_type, attr_size=64, attrs_last=order == ">", sample_types=TYPES)
        r.features[pd.F_CMDLINE] = r.cmdline(pd.STATS + "v1 faults=1 kernel=ab module.ext4=cd")
        r.table(("[kernel.kallsyms]", b"id", pd.KERNEL, pd.NO_PID), ("/a", b"id", pd.USER, pd.NO_PID))
        r.records = [r.mmap("[ext4]", misc=pd.KERNEL), r.mmap2("/a", (8, 1, 2, 3)), r.mmap2("/b", b"id", event=1)]
        r.records += [r.task(pd.FORK, 8, 7, 1500), r.sample(0x10000), r.record(pd.ROUND, 0), r.exec(8, 3000)]
        r.records += [r.sample(0x10000, event=1, chain=(pd.CONTEXT_USER, 0x10008)), r.mmap2("/memfd:", (0, 1, 2, 3))]
        r.records += [r.mmap2("//anon", (0, 0, 0, 0), size=0x1000), r.task(pd.FORK, 9, 7, 1600), r.task(pd.EXIT, 7, 1, 4000)]
        r.records += [r.record(17, 0, r.pack("QIHH8s", 2**63, 16, 1, 0, b"bpf") + r.trailer(0, 1000))]
        r.records += [] if chunk_type else [r.auxtrace(bytes(8))]
        r.write(f"{corpus}/{number}")
    # A sample with every field that the replay reads, and the deferred rest of its call chain.
    r = pd.Recording(pipe=True, sample_types=(pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN | 1 << 4 | 7 << 11,))
    fields = (2**63, 7 << 32 | 7, 2000, 1, 5, 100, 2, 2**64 - 640, 1, 1, 0x10000, 0x10008, 0, 2, 11, 8, 22, 8)
    r.records = [r.mmap2("/a", b"id"), r.record(pd.SAMPLE, pd.KERNEL, r.pack("18Q", *fields))]
    r.records += [r.record(22, pd.USER, r.pack("3Q", 1, 1, 0x10000) + r.trailer(7, 3000))]
    seed = bytearray(bytes(r))
    for offset, value in ((32, 4 | 8), (72, 1 << 11), (80, 1)):  # read_format, branch_sample_type, sample_regs_user
        struct.pack_into("<Q", seed, 24 + offset, value)
    Path(f"{corpus}/fields").write_bytes(seed)
    sys.exit(subprocess.call([*sys.argv[1:], corpus]))
