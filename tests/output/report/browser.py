"""Headless Chromium, driven over its debugging pipe."""

import itertools
import json
import os
import subprocess

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe --window-size=1300,900 "
    "--disable-back-forward-cache --disable-site-isolation-trials"
)
_KEYS = {"Enter": (13, "\r"), "ArrowDown": (40, "")}


class Browser:
    def __init__(self, program, profile):
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium listens on descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread = b""
        self._session = {}
        self._visits = itertools.count()
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Runtime", "Network", "Log":
            self.send(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1(1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        message, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (reply := self._receive()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, fragment="", width=1300):
        self.send("Emulation.setEmulatedMedia", media="")
        self.resize(width)
        # Without a new query, a page that is already open would not load again.
        self._load("Page.navigate", url=f"{path.as_uri()}?{next(self._visits)}{fragment}")
        self.run("ready")

    def reload(self):
        self._load("Page.reload")
        self.run("ready")

    def back(self):
        self.run("new Promise(done => { addEventListener('popstate', () => done()); history.back() })")

    def resize(self, width):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)

    def _load(self, method, **params):
        self.events.clear()
        self.send(method, **params)
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def run(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression):
        """Return the expression's value for each `node` that matches and is not hidden."""
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})].filter(node => !node.closest('[hidden]'))"
        return self.run(f"{nodes}.map(node => {expression})")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "node.textContent")]

    def table(self, selector):
        """Return a table's rows, each as a dictionary by heading."""
        headings = self.texts(f"{selector} th")
        cells = self.texts(f"{selector} td")
        starts = range(0, len(cells), len(headings))
        return [dict(zip(headings, cells[start : start + len(headings)], strict=True)) for start in starts]

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def click(self, selector, text=""):
        """Click the middle of the first match that starts with the text."""
        x, y = self.run(f"""{{
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(node => node.textContent.startsWith({json.dumps(text)}));
            node.scrollIntoView({{block: "center", inline: "center"}});
            const box = node.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        self.click_at(x, y)

    def click_at(self, x, y):
        for kind in "mousePressed", "mouseReleased":
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def focus(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).focus()")

    def press(self, key):
        code, text = _KEYS[key]
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=text)
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def choose(self, menu, value):
        self.run(f"""{{
            const menu = document.getElementById("choose-{menu}");
            menu.value = {json.dumps(value)};
            menu.dispatchEvent(new Event("change")) }}""")

    def search(self, text):
        self.run("document.getElementById('search').focus(); document.getElementById('search').select()")
        self.send("Input.insertText", text=text)

    def close(self):
        self._process.stdin.close()
        self._process.wait(30)
        self._process.stdout.close()
