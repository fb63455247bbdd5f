"""The web page, in Chromium. Screenshots are left in each test's temporary folder."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from morf_dist.inputs.decoding import decode, encode
from tests.service.servers import MARKUP, PEOPLE, SIDE, eventually, photo, serving

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert path, "CI needs Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    @contextmanager
    def visit(server, token=None, **device):
        problems, addresses = [], []
        with browser.new_context(**device) as context:
            page = context.new_page()
            page.on("pageerror", problems.append)
            page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
            page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
            page.on("dialog", lambda dialog: dialog.accept())
            response = page.goto(f"{server.url}/#token={token}" if token else server.url)
            assert "default-src 'none'" in response.headers["content-security-policy"]
            yield page
            page.screenshot(path=tmp_path / "page.png", full_page=True)
        assert not problems
        assert all(address.startswith(server.url) for address in addresses)

    return visit


def drop(page, zone, data):
    files = page.evaluate_handle(
        """bytes => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(bytes)], "<i>photo.png"));
            return files;
        }""",
        list(data),
    )
    page.dispatch_event(f".drop:has(#{zone})", "drop", {"dataTransfer": files})


def leftness(page):
    """How much brighter the left of the relit face is than its right."""
    pixels = decode(page.locator("#relit").screenshot())
    left, right = np.array_split(pixels, 2, axis=1)
    return left.mean() - right.mean()


def test_enrol_drag_identify_and_remove(visit, tmp_path):
    with serving(tmp_path / "new") as server, visit(server, server.token) as page:
        expect(page.locator("#count")).to_have_text("0")
        assert page.url == f"{server.url}/"
        for person, name in enumerate(["Ada", MARKUP]):
            drop(page, "photo", photo(person))
            page.keyboard.insert_text(name)
            page.keyboard.press("Enter")
            expect(page.locator("#count")).to_have_text(str(person + 1))
        expect(page.locator("#people .name")).to_have_text([MARKUP, "Ada"])

        expect(page.locator("#relit")).to_be_visible()
        stage = page.locator("#stage").bounding_box()
        page.locator("#sun").hover()
        page.mouse.down()
        for share, sign in (0.95, -1), (0.05, 1):
            page.mouse.move(stage["x"] + share * stage["width"], stage["y"] + 150, steps=3)
            eventually(lambda sign=sign: sign * leftness(page) > 10)
        page.mouse.up()

        drop(page, "probe", photo(1, SIDE))
        expect(page.locator("#verdict")).to_have_text(MARKUP)
        expect(page.locator("#candidates .name")).to_have_text([MARKUP, "Ada"])
        expect(page.locator("#candidates .named img")).to_have_js_property("naturalWidth", 84)
        expect(page.locator("b, i, img[src=x]")).to_have_count(0)
        page.screenshot(path=tmp_path / "identified.png", full_page=True)

        page.get_by_label(f"Remove {MARKUP}").click()
        expect(page.locator("#people .name")).to_have_text(["Ada"])
        expect(page.locator("#relit")).to_be_hidden()
        expect(page.locator("#candidates li")).to_have_count(0)

        drop(page, "photo", photo(1))
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_role("button", name="Enrol").click()
        expect(page.locator("#count")).to_have_text("2")


def test_by_keyboard_alone(visit, server):
    with visit(server, color_scheme="dark") as page:
        # Playwright starts to catch choosers some time after it is asked, and a key can beat it.
        page.on("filechooser", lambda _: None)
        page.keyboard.insert_text("wrong é")
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in-status")).to_contain_text("not valid")
        page.keyboard.press("ControlOrMeta+A")
        page.keyboard.insert_text(server.token)
        page.keyboard.press("Enter")
        expect(page.locator("#people .name")).to_have_text(PEOPLE)

        def tab_to(selector):
            for _ in range(30):
                page.keyboard.press("Tab")
                if page.locator(f"{selector}:focus").count():
                    return
            pytest.fail(f"Tab never reaches {selector}")

        tab_to("#people .name")
        page.keyboard.press("Enter")
        expect(page.locator("#relit")).to_be_visible()
        tab_to("#azimuth")
        page.keyboard.press("Home")
        eventually(lambda: leftness(page) < -10)
        tab_to("#probe")
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        blank = encode(np.zeros((200, 200)))
        chooser.value.set_files({"name": "wall.png", "mimeType": "image/png", "buffer": blank})
        expect(page.locator("#verdict")).to_have_text("No face found.")


def test_on_a_phone(visit, server):
    with visit(server, server.token, **PHONE) as page:
        page.get_by_role("button", name="Chiyo", exact=True).tap()
        expect(page.locator("#relit")).to_be_visible()
        page.locator("#stage").tap(position={"x": 280, "y": 100})
        eventually(lambda: leftness(page) < -10)
        drop(page, "probe", photo(2, SIDE))
        expect(page.locator("#candidates img:visible")).to_have_count(len(PEOPLE))
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_search_token_sees_only_the_search(visit, server):
    with visit(server, server.search_token) as page:
        expect(page.locator("#identifying")).to_be_visible()
        expect(page.locator("#enrolling")).to_be_hidden()
        drop(page, "probe", photo(3, SIDE))
        expect(page.locator("#verdict")).to_have_text("Dara")
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("#sign-in")).to_be_visible()
