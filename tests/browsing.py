"""A real browser, and servers that a test starts on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from classroom import BIN, environment
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

needs_a_browser = pytest.mark.skipif(not shutil.which("chromedriver"), reason="Needs Chromium and ChromeDriver.")


@contextmanager
def serving(command, folder, token):
    """The command's last word takes the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as settings:
        variables = environment(JUPYTER_TOKEN=token, JUPYTER_CONFIG_DIR=settings)
        server = psutil.Popen([*command, str(port)], cwd=folder, env=variables)
        try:
            WebDriverWait(None, 120, ignored_exceptions=[OSError]).until(
                lambda _: socket.create_connection(("127.0.0.1", port)).close() is None
            )
            yield f"http://127.0.0.1:{port}"
        finally:
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            server.wait()


class DeskServer:
    """`course mark`, which comes back on the same port after it was killed."""

    def __init__(self, folder):
        self.folder, self.port = folder, 0

    def start(self):
        command = [BIN / "course", "mark", "--no-browser", "--port", str(self.port)]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        self.port = urlsplit(self.address).port
        assert self.port, "It did not start."

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--window-size=1280,900", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in [*flags, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    return webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"), log_output=subprocess.DEVNULL)
    )
