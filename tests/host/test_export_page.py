# SPDX-License-Identifier: GPL-2.0-only
"""The flame graph in headless Chromium, worked with the mouse and the keyboard."""

import fcntl
import json
import os
import random
import re
import select
import signal
import subprocess
import tempfile
from pathlib import Path

import exported
import support
from exported import MadeProfile

ROW = 20
MARKUP = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "&amp;\"'", "@PROFILE@"]


class Browser:
    """Speaks the DevTools protocol over a pair of pipes."""

    def __init__(self):
        self.home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        (its_input, self.commands), (self.replies, its_output) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)]
        flags = "--headless --no-sandbox --disable-gpu --remote-debugging-pipe --disable-background-networking --no-first-run"
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec chromium {flags} --host-resolver-rules="MAP * ~NOTFOUND" --user-data-dir="$HOME" 3<&{ends[0]} 4>&{ends[1]}'],
            env=os.environ | {"HOME": self.home.name},
            pass_fds=ends,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for end in (its_input, its_output, *ends):
            os.close(end)
        self.unread, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1000, height=700, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.home.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], 120)[0], "Chromium does not answer"
            self.unread += (data := os.read(self.replies, 1 << 20))
            assert data, "Chromium has ended"
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        os.write(self.commands, json.dumps({"id": 1, "method": method, "params": parameters, **self.session}).encode() + b"\0")
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, path, scheme="light"):
        self.events = []
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.events.append(self.receive())

    def evaluate(self, expression):
        settled = f"new Promise(requestAnimationFrame).then(() => {expression})"
        reply = self.call("Runtime.evaluate", expression=settled, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def text(self, selector):
        return " ".join(self.evaluate(f"document.querySelector({selector!r}).innerText").split())

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **({"text": key} if len(key) == 1 else {}))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def click(self, selector, across=0.5, down=ROW / 2):
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        for kind in ("mousePressed", "mouseReleased"):
            where = {"x": box["x"] + across * box["width"], "y": box["y"] + down}
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **where)

    def colour(self, across, row):
        """Of a box, above its text."""
        return self.evaluate(f"[...canvas.getContext('2d').getImageData(canvas.width * {across}, {row * ROW + 3}, 1, 1).data]")[:3]


def luminance(colour):
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in (value / 255 for value in colour)]
    return sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), linear))


class Page(exported.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        """The page asks for nothing else, and raises no error."""
        self.browser.evaluate("0")
        events = self.browser.events
        self.assertEqual([e for e in events if re.search("exceptionThrown|Dialog|.level.: .error", str(e))], [])
        requests = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
        self.assertEqual(requests, {(self.home / "out.html").as_uri()})

    def show(self, made, *options):
        self.run_tool("export", made.write(), "-o", "out.html", *options)
        self.browser.open("out.html")
        return self.browser

    def small(self):
        made = MadeProfile("app", ["main", "draw", "parse", "copy"])
        made.add(["main", "draw"], 2).add(["main", "draw", "copy"], 1).add(["main", "parse", "parse", "copy"], 6)
        return made.add(["main", 0x30])

    def test_heading_and_table(self):
        page = self.show(self.small())
        self.assertRegex(page.text("header"), r"^in.data 10 samples of cpu-clock\S* · 90% named")
        self.assertRegex(page.text("#functions"), r"^70.00% 70.00% 7 copy app 20.00% 30.00% 2 draw app .* 0.00% 60.00% 0 parse app$")
        page.click("th:nth-child(2) button")
        self.assertRegex(page.text("#functions"), "^0.00% 100.00% 0 main")
        page.click("tbody tr:nth-child(3) button", across=0.01)
        self.assertEqual(page.text("#matched"), "6 samples, 60.00%")

    def test_zoom(self):
        page = self.show(self.small())
        page.click("#canvas", 0.9, 3.5 * ROW)
        self.assertEqual(page.text("#details"), "parse 6 samples, 60.00% app")
        page.click("#canvas", 0.02, 5.5 * ROW)
        self.assertEqual(page.text("#details"), "copy 6 samples, 60.00% app")
        page.click("#reset")
        page.click("#canvas", 0.15, 3.5 * ROW)
        self.assertEqual(page.text("#details"), "draw 3 samples, 30.00% app")

    def test_keyboard(self):
        page = self.show(self.small())
        page.press("/", *"PARS")
        self.assertEqual((page.text("#matched"), page.text("#functions")), ("6 samples, 60.00%", "0.00% 60.00% 0 parse app"))
        self.assertNotEqual(page.colour(0.9, 3), page.colour(0.9, 5))
        page.press("Escape", "/", *"/^(copy|draw)$/")
        self.assertEqual(page.text("#matched"), "9 samples, 90.00%")
        page.press("Escape", *["ArrowDown"] * 3, "ArrowLeft", "Enter", "ArrowDown")
        self.assertEqual(page.text("#details"), "copy 1 samples, 10.00% app")
        page.press("i", "ArrowDown")
        self.assertEqual(page.text("#details"), "copy 7 samples, 70.00% app")
        page.press("ArrowDown", "ArrowRight")
        self.assertEqual(page.text("#details"), "draw 1 samples, 10.00% app")

    def test_contrast(self):
        page = self.show(self.small())
        for scheme in ("light", "dark"):
            page.open("out.html", scheme)
            text = luminance(map(int, re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).color"))))
            self.assertEqual(text > 0.5, scheme == "dark")
            for place in (0.5, 0), (0.5, 2), (0.05, 3), (0.3, 3), (0.9, 3), (0.9, 5):
                darker, lighter = sorted([text, luminance(page.colour(*place))])
                self.assertGreater((lighter + 0.05) / (darker + 0.05), 4.5, (scheme, place))

    def test_names_stay_text(self):
        made = MadeProfile("<i>app", MARKUP)
        for samples, name in enumerate(reversed(MARKUP), 1):
            made.add([name], samples)
        page = self.show(made)
        self.assertEqual(page.evaluate("[...document.querySelectorAll('td button')].map(b => b.textContent)"), MARKUP)
        self.assertEqual(page.evaluate("document.querySelectorAll('img, td i').length"), 0)

    def test_no_samples(self):
        page = self.show(MadeProfile("app", []))
        page.press("i", "ArrowDown", "Enter")
        self.assertIn("0 samples", page.text("header"))

    def test_comparison(self):
        MadeProfile("old", ["main", "draw", "gone"]).add(["main", "draw"], 1).add(["main", "gone"], 3).write("base.data")
        page = self.show(MadeProfile("new", ["main", "draw"]).add(["main", "draw"], 8), "--base", "base.data")
        self.assertRegex(page.text("#functions"), r"^\+75.00% 25.00% 100.00% \+75.00% draw")
        page.click("#widths-base")
        (red, _, blue), (less_red, _, more_blue) = page.colour(0.1, 3), page.colour(0.9, 3)
        self.assertTrue(red > blue + 50 and more_blue > less_red + 50)

    def test_many_stacks_and_a_deep_one(self):
        names, chance = [f"function_{i}" for i in range(50)], random.Random(1)
        made = MadeProfile("app", [*names, "deep"]).add(["deep"] * 8000, 500)
        for i in range(100_000):
            made.add([names[i % 50], names[i // 50 % 50], names[i // 2500], *chance.choices(names, k=3)])
        page = self.show(made)
        self.assertIn("100,500 samples", page.text("header"))
        # The work of a redraw is bounded by the window, not by the stacks.
        self.assertLess(page.evaluate("canvas.height"), 700)
        self.assertLess(page.evaluate("graph.rows.flat().length"), 12_000)
        page.evaluate("document.getElementById('graph').scrollTop = 1e9")
        page.click("#canvas", 0.002, page.evaluate("canvas.height") - ROW / 2)
        self.assertRegex(page.text("#details"), "^deep 500 samples")
        page.press("i", "/", *"deep")
        self.assertEqual(page.text("#matched"), "500 samples, 0.50%")


if __name__ == "__main__":
    support.main()
