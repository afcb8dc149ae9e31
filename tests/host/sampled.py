# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of keeping names share: made recordings whose samples lie in a real function."""

import functools
import json
import os
import re
import shutil
import subprocess

import support
from perfdata import Recording

START = 0x10000


@functools.cache
def hot_offset(build_id):
    symbols = subprocess.check_output(["nm", support.compiled(build_id)], text=True)
    return int(re.search(r"(\w+) T spin_", symbols)[1], 16)


class TestCase(support.TestCase):
    def record(self, *files, name="in.data"):
        """Each file is (path, its ID or identity, samples), and has a process of its own."""
        r = Recording()
        for pid, (path, what, samples) in enumerate(files, 4000001):
            offset = hot_offset(what if isinstance(what, bytes) else b"")
            r.records += [r.mmap2(path, what, start=START, pid=pid), *[r.sample(START + offset + 1, pid=pid)] * samples]
        return r.write(name)

    def functions_in_order(self, recording, *options):
        """What every judge agrees on."""
        outputs = [self.perf(perf, "script", recording, "-F", "ip,sym", *options) for perf in support.perfs()]
        found = [[line.split()[1] for line in output.splitlines()] for output in outputs]
        self.assertEqual(found, found[:1] * len(found))
        return found[0]

    def functions(self, recording="in.data", *options):
        return sorted(self.functions_in_order(recording, *options))

    def unpack(self, *options, bundle="in.data.tar.zst", source="in.data"):
        """Makes a bundle and unpacks it into profile/. Returns what archive says."""
        result = json.loads(self.run_tool("archive", "--json", "-i", source, *options).stdout)
        shutil.rmtree("profile", ignore_errors=True)
        os.mkdir("profile")
        subprocess.check_call(["tar", "-xf", bundle, "-C", "profile"])
        return result

    def bundled_functions(self, name="perf.data"):
        return self.functions(f"profile/{name}", "--symfs", str(self.home / "profile"))
