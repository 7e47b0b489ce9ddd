"""Controls headless Chromium through the DevTools protocol, over pipes."""

import json
import os
import subprocess
from contextlib import contextmanager

# Chromium reads commands from descriptor 3, and writes replies and events to descriptor 4.
COMMAND = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", "timeout", "600", "chromium"]
COMMAND += ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
COMMAND += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


class Page:
    """One tab. Its downloads go to `download_directory`."""

    def __init__(self, process, download_directory):
        self.process, self.download_directory = process, download_directory
        self.unread_bytes, self.events, self.session = b"", [], {}
        downloads = {"downloadPath": str(download_directory), "eventsEnabled": True}
        self.send_command("Browser.setDownloadBehavior", behavior="allow", **downloads)
        target = self.send_command("Target.createTarget", url="about:blank")
        self.session = self.send_command("Target.attachToTarget", flatten=True, **target)
        self.send_command("Page.enable")
        self.send_command("Runtime.enable")

    def wait_for_message(self, is_expected):
        """Returns the first message that matches, and keeps the others for later calls."""
        while not (matches := list(filter(is_expected, self.events))):
            chunk = os.read(self.process.stdout.fileno(), 1 << 16)
            assert chunk, "Chromium exited"
            *messages, self.unread_bytes = (self.unread_bytes + chunk).split(b"\0")
            self.events += map(json.loads, messages)
            assert not [e for e in self.events if e.get("method") == "Runtime.exceptionThrown"]
        self.events.remove(matches[0])
        return matches[0]

    def send_command(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters} | self.session
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        reply = self.wait_for_message(lambda message: "id" in message)
        assert "result" in reply, reply
        return reply["result"]

    def evaluate_script(self, expression):
        reply = self.send_command("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def load_url(self, url):
        """Returns when the scripts of the new document have run."""
        self.send_command("Page.setLifecycleEventsEnabled", enabled=True)
        loader_id = self.send_command("Page.navigate", url=url)["loaderId"]
        expected = {"loaderId": loader_id, "name": "load"}.items()
        self.wait_for_message(lambda message: expected <= message.get("params", {}).items())

    def get_texts(self, selector):
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate_script(f"{elements}.map(element => element.textContent)")

    def press_key(self, key, key_code):
        for kind in ("keyDown", "keyUp"):
            self.send_command(
                "Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=key_code
            )

    def download_by_click(self, selector):
        """Clicks the element with the mouse, and returns the path of the file that it saves."""
        box = self.evaluate_script(
            f"{{const element = document.querySelector({json.dumps(selector)});"
            "element.scrollIntoView(); element.getBoundingClientRect().toJSON()}"
        )
        pointer = {"x": box["x"] + 5, "y": box["y"] + 5, "button": "left", "clickCount": 1}
        for kind in ("mousePressed", "mouseReleased"):
            self.send_command("Input.dispatchMouseEvent", type=kind, **pointer)
        start = self.wait_for_message(lambda e: e.get("method") == "Browser.downloadWillBegin")
        expected = {"guid": start["params"]["guid"], "state": "completed"}.items()
        self.wait_for_message(lambda message: expected <= message.get("params", {}).items())
        return self.download_directory / start["params"]["suggestedFilename"]


@contextmanager
def open_page(directory):
    """Starts Chromium with its profile and downloads in `directory`."""
    command = [*COMMAND, f"--user-data-dir={directory / 'chromium'}"]
    # Chromium exits when its command pipe is closed.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Page(process, directory)
