# SPDX-License-Identifier: GPL-2.0-only
"""--debuginfod, against elfutils' server and against one that sends the wrong file. Both are on loopback."""

import fcntl
import http.server
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.request

import sampled
import support
from support import ID_A, ID_B

PORT = 8002
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def enter_own_network():
    """Debian 12's debuginfod can only listen on all addresses, so it gets a network with nothing but loopback."""
    if "--inside" not in sys.argv:
        if subprocess.call(["unshare", "-rn", "true"]):
            return "network namespaces are not allowed here"
        os.execvp("unshare", ["unshare", "-rn", sys.executable, *sys.argv, "--inside"])
    sys.argv.remove("--inside")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    return None


class Liar(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked = True
        body = support.content(support.compiled(ID_B))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Fetching(sampled.TestCase):
    def setUp(self):
        super().setUp()
        self.record(("/srv/gone", ID_A, 1))

    def ask(self, port, *arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}"}
        result = self.run_tool(*arguments, "--json", "-i", "in.data", env=environment)
        return json.loads(result.stdout), result.stderr

    def start_server(self):
        """It has a stripped binary and its debug file."""
        os.mkdir("served")
        subprocess.check_call(["objcopy", "--strip-all", support.compiled(ID_A), "served/app"])
        subprocess.check_call(["objcopy", "--only-keep-debug", support.compiled(ID_A), "served/app.debug"])
        command = ["debuginfod", "-p", str(PORT), "-d", "index", "-c", "1", "-F", "served"]
        server = self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.addCleanup(server.kill)

        direct, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + 120
        for kind in ("executable", "debuginfo"):
            while True:
                self.assertLess(time.monotonic(), deadline)
                try:
                    direct.open(f"http://127.0.0.1:{PORT}/buildid/{ID_A.hex()}/{kind}").close()
                    break
                except OSError:
                    time.sleep(0.1)

    def test_a_stripped_binary_and_its_debug_file(self):
        self.start_server()
        self.assertEqual(self.ask(PORT, "fix", "--cache")[0]["names"]["kept"], 0)
        bundle, _ = self.ask(PORT, "archive", "--debuginfod")
        self.assertEqual((bundle["names"]["kept"], bundle["debug_files"]), (1, 1))
        self.assertEqual(self.functions(), ["[unknown]"])
        self.assertEqual(self.ask(PORT, "fix", "--cache", "--debuginfod")[0]["names"]["kept"], 1)
        self.assertEqual(self.functions(), ["spin_a0"])

    def test_a_file_with_another_id_is_refused(self):
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Liar))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        server.asked = False
        self.ask(server.server_port, "fix", "--cache")
        self.assertFalse(server.asked)
        result, said = self.ask(server.server_port, "fix", "--cache", "--debuginfod")
        self.assertEqual((result["cached"], os.path.exists(".debug")), (0, False))
        self.assertIn("has another build ID", said)

    def test_a_miss_that_the_library_remembers_is_asked_again(self):
        miss = self.home / f".cache/debuginfod_client/{ID_A.hex()}/executable"
        miss.parent.mkdir(parents=True)
        miss.touch()
        self.start_server()
        self.assertEqual(self.ask(PORT, "fix", "--cache", "--debuginfod")[0]["names"]["kept"], 1)
        self.assertEqual([path for path in (self.home / ".cache").rglob("*") if path.is_file()], [miss])

    def test_no_server(self):
        self.assertIn("Cannot fetch", self.ask(PORT, "fix", "--cache", "--debuginfod")[1])
        self.assertIn("DEBUGINFOD_URLS", self.run_tool("fix", "--cache", "--debuginfod", status=1).stderr)


support.main(enter_own_network())
