"""Chromium with a fake camera, and what a user does on the page."""

import base64
import os
import shutil
from contextlib import contextmanager

import av
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from morf_dist.inputs.decoding import decode

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=30_000)


@contextmanager
def chromium(folder, frames):
    """A browser whose camera shows the grey or RGB `frames`, two a second, over and over."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert path, "CI needs Chromium"
    with av.open(str(folder / "camera.y4m"), "w") as video:
        stream = video.add_stream("rawvideo", 2, pix_fmt="yuv420p")
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")
            video.mux(stream.encode(frame))
    camera = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={folder / 'camera.y4m'}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE, *camera])


@contextmanager
def visiting(browser, server, token, screenshot, **device):
    """The page. It may raise no error, break no policy, ask no other host and never overflow."""
    problems, addresses = [], []
    with browser.new_context(**device) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
        response = page.goto(f"{server.url}/#token={token}" if token else server.url)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        try:
            yield page
            assert_fits(page)
        finally:
            page.screenshot(path=screenshot, full_page=True)
            assert not problems
    assert all(address.startswith(server.url) for address in addresses)


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def go(page, view):
    assert_fits(page)
    page.get_by_role("link", name=view).click()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def isolated(name):
    """A name as the page puts it in a sentence."""
    return f"\u2068{name}\u2069"


def drop(page, zone, *files):
    """Drops files, each of them bytes or a pair of a name and bytes."""
    named = [file if isinstance(file, tuple) else ("<i>photo.png", file) for file in files]
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, text] of files) {
                const bytes = Uint8Array.from(atob(text), (each) => each.charCodeAt(0));
                transfer.items.add(new File([bytes], name));
            }
            return transfer;
        }""",
        [[name, base64.b64encode(data).decode()] for name, data in named],
    )
    expect(page.locator(f".drop:has(#{zone})")).to_be_visible()
    page.dispatch_event(f".drop:has(#{zone})", "drop", {"dataTransfer": transfer})


def drop_paths(page, zone, *paths):
    """Drags files or folders from the disk, as from a file manager."""
    box = page.locator(f".drop:has(#{zone})").bounding_box()
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in "dragEnter", "dragOver", "drop":
        event = {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)


def expect_pictures(images, count):
    """That there are so many <img> elements, and that each shows something."""
    expect(images).to_have_count(count)
    for image in images.all():
        expect(image).not_to_have_js_property("naturalWidth", 0)


def pixels(locator):
    return decode(locator.screenshot()).astype(float)


def leftness(page):
    """How much brighter the left of the relit face is than its right."""
    left, right = np.array_split(pixels(page.locator("#relit")), 2, axis=1)
    return left.mean() - right.mean()


def look_again(page):
    """Has the page ask for the gallery's state now, as it does when its tab comes to the front."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


@contextmanager
def delayed(page, pattern):
    """The service answers the next matching request at once, but the page hears after the block.

    Gives a function that waits until the service has answered.
    """
    held = []
    page.route(pattern, lambda route: held.append((route, route.fetch())), times=1)

    def answered():
        for _ in range(1500):
            if held:
                return
            page.wait_for_timeout(20)
        pytest.fail(f"the page never asked for {pattern}")

    yield answered
    [(route, response)] = held
    route.fulfill(response=response)
