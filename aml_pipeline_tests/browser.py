"""Debian's Chromium, inside a private network."""

import os
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright


@contextmanager
def browser_page(enter, folder):
    """`enter` are the words that run a command in the network."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    launcher = folder / "chromium.sh"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*enter, chromium])} "$@"\n')
    launcher.chmod(0o700)
    closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=launcher, args=closed)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        try:
            yield page
        finally:
            screenshot(page, "last")
            browser.close()


def screenshot(page, name):
    if folder := os.environ.get("AML_TEST_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(folder) / f"{name}.png")
