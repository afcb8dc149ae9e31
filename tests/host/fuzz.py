# SPDX-License-Identifier: GPL-2.0-only
"""fuzz.py FUZZER [OPTION...]: runs the fuzzer from one seed of each format."""

import itertools
import subprocess
import sys
import tempfile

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
        r.records += [] if chunk_type else [r.auxtrace(bytes(8))]
        r.write(f"{corpus}/{number}")
    sys.exit(subprocess.call([*sys.argv[1:], corpus]))
