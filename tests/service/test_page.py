"""The web page, in Chromium, on synthetic faces.

One browser and one service serve all tests. Each leaves a screenshot in its temporary folder.
"""

import io
import re
import shutil
from contextlib import ExitStack

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect

import morf_dist
from morf_dist.inputs.decoding import encode
from morf_dist.service import limits
from tests.service.browsing import (
    DESKTOP,
    PHONE,
    chromium,
    delayed,
    drop,
    drop_paths,
    expect_pictures,
    go,
    isolated,
    leftness,
    look_again,
    pixels,
    press,
    visiting,
)
from tests.service.servers import MARKUP, PEOPLE, eventually, photo, serving
from tests.streams.films import background, face, scene

STRANGER, NEWCOMER, OTHER_NEWCOMER = 40, 41, 42
LEFTS = 40, 200, 360
HARSH = 60, 10
BLANK = encode(np.zeros((200, 200)))

both_widths = pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])


def group(*people, top=60):
    placed = [(face(person), left, top) for person, left in zip(people, LEFTS, strict=False)]
    return scene(*placed, behind=background(480, 240))


def in_colour(person, light=(0, 0)):
    return encode(face(person, light)[..., None] * [1, 0.8, 0.65])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    frames = [group(1, STRANGER, top=top) for top in (60, 64, 68)]
    with chromium(tmp_path_factory.mktemp("camera"), frames) as browser:
        yield browser


@pytest.fixture(scope="module")
def gallery(enrolled, tmp_path_factory):
    return shutil.copytree(enrolled, tmp_path_factory.mktemp("page") / "gallery")


@pytest.fixture(scope="module")
def server(gallery):
    with serving(gallery) as server:
        yield server


def replace(gallery, other):
    copy = shutil.copytree(other, gallery.with_name("copy"))
    old = gallery.rename(gallery.with_name("old"))
    copy.rename(gallery)
    shutil.rmtree(old)


@pytest.fixture
def visit(browser, server, client, gallery, enrolled, tmp_path):
    """Opens the page. Afterwards, the gallery is put back if it has changed."""
    before = client.get("/state").json()
    with ExitStack() as stack:

        def visit(device=DESKTOP, token=server.token, server=server):
            shot = tmp_path / "page.png"
            return stack.enter_context(visiting(browser, server, token, shot, **device))

        yield visit
    if client.get("/state").json() != before:
        replace(gallery, enrolled)


def add(gallery, name, image):
    """Enrols behind the service's back."""
    assert morf_dist.enroll({name: image}, gallery, cluster="none").added == 1


def record(client, name):
    return client.get("/person", params={"subject": name}).json()


def names(client):
    return client.get("/people").json()["people"]


def open_card(page, name):
    go(page, "People")
    press(page.locator("#names"), name)
    expect(page.locator("#card-name")).to_have_text(name)


def enrol(page, name, *files):
    drop(page, "photos", *files)
    page.locator("#name").fill(name)
    press(page, "Enrol")


def expect_enrolled(page, name, photos="1 photo"):
    expect(page.locator("#enrol-status")).to_have_text(f"Enrolled {isolated(name)} from {photos}.")


# Identifying


@both_widths
def test_every_face_of_a_group_gets_a_box_and_a_verdict(visit, device):
    page = visit(device)
    drop(page, "probe", encode(group(2, STRANGER, 0)))
    expect(page.locator("#verdict")).to_have_text("3 faces, 2 known")
    expect(page.locator("#faces .name")).to_have_text(["Chiyo", "Unknown", "Ada"])
    boxes = page.locator("#probe-view .box")
    expect(boxes).to_have_text(["1 Chiyo", "2 Unknown", "3 Ada"])
    shown = page.locator("#probe-view img").bounding_box()
    for box, left in zip(boxes.all(), LEFTS, strict=True):
        drawn, zoom = box.bounding_box(), 480 / shown["width"]
        place = [drawn["x"] - shown["x"], drawn["y"] - shown["y"], drawn["width"], drawn["height"]]
        assert zoom * np.array(place) == pytest.approx([left, 60, 84, 96], abs=15)

    boxes.last.click()
    expect(page.locator("#candidates .named .name")).to_have_text("Ada")
    boxes.nth(1).click()
    press(page, "Enrol this face")
    expect(page.locator("#uploads .status")).to_have_text("Face 2 of 3 is chosen.")


def test_candidates_are_relit_too_only_in_harsh_light(visit):
    page = visit()
    drop(page, "probe", photo(3))
    expect(page.locator("#verdict")).to_have_text("Dara")
    expect_pictures(page.locator("#candidates img"), len(PEOPLE))
    drop(page, "probe", photo(2, HARSH))
    expect(page.locator("#verdict")).to_have_text("Chiyo")
    expect(page.locator("#candidates .named figcaption")).to_have_text(["Enrolled", "Relit"])
    expect_pictures(page.locator("#candidates img"), 2 * len(PEOPLE))
    relit = pixels(page.locator("#candidates .named img").last)
    assert relit[:, :20].mean() > relit[:, -20:].mean() + 20


def test_the_camera_identifies_live(visit, gallery):
    page = visit(PHONE | {"permissions": ["camera"]})
    press(page, "Camera")
    expect(page.locator("#camera-view .box")).to_have_text(["1 Bashir", "2 Unknown"])
    track = page.evaluate_handle("document.querySelector('video').srcObject.getTracks()[0]")
    add(gallery, "Emre", photo(STRANGER))
    expect(page.locator("#faces .name")).to_have_text(["Bashir", "Emre"])
    press(page, "Take photo")
    expect(page.locator("#probe-view .box")).to_have_text(["1 Bashir", "2 Emre"])
    assert track.evaluate("track => track.readyState") == "ended"

    press(page, "Camera")
    expect(page.locator("#camera-view .box")).to_have_count(2)
    track = page.evaluate_handle("document.querySelector('video').srcObject.getTracks()[0]")
    go(page, "People")
    eventually(lambda: track.evaluate("track => track.readyState") == "ended")


def test_errors_speak_of_the_page(visit, tmp_path):
    page = visit(DESKTOP | {"permissions": []})
    press(page, "Camera")
    expect(page.locator("#verdict")).to_contain_text("The camera is blocked")
    drop(page, "probe", BLANK)
    expect(page.locator("#verdict")).to_have_text("No face found.")
    drop(page, "probe", b"\0\0\0\x18ftypmp42" + bytes(64))
    expect(page.locator("#verdict")).to_contain_text("or use the camera.")
    drop_paths(page, "probe", tmp_path)
    expect(page.locator("#verdict")).to_contain_text("if it is a folder, drop the photos")
    with (tmp_path / "huge.tif").open("wb") as huge:
        huge.truncate(limits.BODY_BYTES + 1)
    drop_paths(page, "probe", tmp_path / "huge.tif")
    expect(page.locator("#verdict")).to_have_text("The file is over the limit of 64 MiB.")


@pytest.mark.parametrize("token", ["token", "search_token"])
def test_formats_that_browsers_lack_get_previews(visit, server, token):
    page = visit(token=getattr(server, token))
    drop(page, "probe", ("ada.pgm", encode(face(0), "PPM")))
    expect(page.locator("#verdict")).to_have_text("Ada")
    expect(page.locator("#probe-view img")).to_have_js_property("naturalWidth", 84)
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(group(1)).convert("RGB")).save(heic)
    drop(page, "probe", ("bashir.heic", heic.getvalue()))
    expect(page.locator("#verdict")).to_have_text("Bashir")
    expect(page.locator("#probe-view img")).to_have_js_property("naturalWidth", 480)


# Enrolling


def test_the_first_enrolment(visit, tmp_path):
    with serving(tmp_path / "new") as empty:
        page = visit(token=empty.token, server=empty)
        drop(page, "photos", in_colour(0), in_colour(0, (15, 0)), in_colour(0, (-15, 5)))
        assert page.url == f"{empty.url}/"
        page.keyboard.insert_text(MARKUP)
        page.keyboard.press("Enter")
        expect_enrolled(page, MARKUP, "3 photos")
        expect(page.locator("#card-name")).to_have_text(MARKUP)
        expect_pictures(page.locator("#card-photos img"), 3)
        expect(page.locator("#card-photos .hint")).to_have_text([re.compile(r"Quality \d+%")] * 3)
        red, _, blue = pixels(page.locator("#card-photos img").first).mean((0, 1))
        assert red > blue + 20

        expect(page.locator("#relit")).to_be_visible()
        page.locator("#sun").hover()
        stage = page.locator("#stage").bounding_box()
        page.mouse.down()
        for share, sign in (0.95, -1), (0.05, 1):
            page.mouse.move(stage["x"] + share * stage["width"], stage["y"] + 150, steps=3)
            eventually(lambda sign=sign: sign * leftness(page) > 10)
        page.mouse.up()

        go(page, "Identify")
        drop(page, "probe", photo(0, (30, 0)))
        expect(page.locator("#candidates .name")).to_have_text([MARKUP])
        expect(page.locator("b, i, img[src=x]")).to_have_count(0)
    expect(page.locator("#trouble")).to_have_text("The service does not answer.")
    expect(page.locator("body")).not_to_contain_text(MARKUP)


def test_the_user_picks_the_face_to_enrol(visit, client):
    page = visit(PHONE)
    go(page, "Enrol")
    enrol(page, "Emre", encode(group(0, OTHER_NEWCOMER, NEWCOMER)))
    expect(page.locator("#enrol-status")).to_have_text("1 photo was not enrolled.")
    expect(page.locator("#uploads .status")).to_have_text(
        "This photo shows 3 faces; choose the one to enrol."
    )
    press(page, "Face 3")
    press(page, "Enrol")
    expect_enrolled(page, "Emre")
    [result] = client.post("/identify", content=photo(NEWCOMER)).json()["results"]
    assert result["subject"] == "Emre"


def test_dropped_files_may_be_of_different_people(visit, client):
    page = visit(PHONE)
    go(page, "Enrol")
    pgm = encode(face(OTHER_NEWCOMER), "PPM")
    drop(page, "photos", ("Emre_K.png", photo(NEWCOMER)), ("wall.png", BLANK), ("Farah.pgm", pgm))
    expect_pictures(page.locator("#uploads .thumbnail"), 3)
    press(page, "Use the files' names")
    press(page, "Enrol")
    expect(page.locator("#enrol-status")).to_have_text(
        "Enrolled 2 people from 2 photos. 1 photo was not enrolled."
    )
    expect(page.locator("#uploads .status")).to_have_text(["No face found."])
    assert names(client) == [*PEOPLE, "Emre K", "Farah"]
    press(page, "Leave out wall.png")
    expect(page.locator("#uploads li")).to_have_count(0)


def test_what_is_typed_and_dropped_during_an_enrolment_is_kept(visit, client):
    page = visit()
    go(page, "Enrol")
    with delayed(page, "**/people?subject=*") as answered:
        enrol(page, "Emre", photo(NEWCOMER))
        answered()
        drop(page, "photos", photo(OTHER_NEWCOMER))
        page.keyboard.insert_text("Far")
    expect(page.locator("#card-name")).to_have_text("Emre")
    page.keyboard.insert_text("ah")
    with delayed(page, "**/people?subject=*") as answered:
        page.keyboard.press("Enter")
        answered()
        page.get_by_label("Rename or merge").fill("Emre K")
    expect_enrolled(page, "Farah")
    press(page, "Rename")
    expect(page.locator("#card-name")).to_have_text("Emre K")
    assert names(client) == [*PEOPLE, "Emre K", "Farah"]


def test_a_match_with_someone_else_is_put_to_the_user(visit, client):
    page = visit(PHONE)
    go(page, "Enrol")
    enrol(page, "Twin", photo(0, (10, 0)))
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("figcaption")).to_have_text(["Twin", "Ada"])
    expect_pictures(dialog.locator("img"), 2)
    press(dialog, "Cancel")
    expect(page.locator("#name")).to_have_value("Twin")
    expect(page.locator("#uploads .status")).to_contain_text("matches somebody who is enrolled")
    assert names(client) == PEOPLE
    press(page, "Enrol")
    press(dialog, f"Enrol as {isolated('Twin')}")
    expect_enrolled(page, "Twin")

    enrol(page, "B.", photo(1, (10, 0)))
    press(dialog, f"Add to {isolated('Bashir')}")
    expect(page.locator("#enrol-status")).to_have_text(f"Added 1 photo of {isolated('Bashir')}.")
    assert names(client) == [*PEOPLE, "Twin"]


def test_a_photo_of_somebody_else_is_put_to_the_user(visit, client):
    page = visit(PHONE)
    go(page, "Enrol")
    enrol(page, "Ada", photo(STRANGER))
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("figcaption")).to_have_text(["This photo", "Ada"])
    page.keyboard.type("the next name\n")
    press(dialog, "Cancel")
    expect(page.locator("#uploads .status")).to_contain_text("a name of their own.")
    assert len(record(client, "Ada")["photos"]) == 1
    expect(page.locator("#name")).to_have_value("Ada")
    press(page, "Enrol")
    press(dialog, "It is the same person")
    expect(page.locator("#card-photos li")).to_have_count(2)


# People


def test_a_card_edits_renames_merges_and_erases(visit, client, gallery):
    add(gallery, "Ada L", photo(0, (10, 0)))
    page = visit(PHONE)
    dialog = page.get_by_role("dialog")
    open_card(page, "Ada L")
    press(page, "Add attribute")
    page.keyboard.insert_text("badge")
    page.get_by_label("Value").fill(MARKUP)
    press(page, "Save")
    expect(page.locator("#notice")).to_have_text("Saved the attributes.")
    assert record(client, "Ada L")["attributes"] == {"badge": MARKUP}

    page.get_by_label("Rename or merge").fill("Lovelace")
    press(page, "Rename")
    expect(page.locator("#card-name")).to_have_text("Lovelace")
    page.get_by_label("Rename or merge").fill("Ada")
    press(page, "Rename")
    expect_pictures(dialog.locator("img"), 2)
    press(dialog, f"Merge into {isolated('Ada')}")
    expect(page.locator("#card-name")).to_have_text("Ada")
    expect(page.locator("#names button")).to_have_text(PEOPLE)
    expect(page.get_by_label("Value")).to_have_value(MARKUP)

    first, _ = record(client, "Ada")["photos"]
    press(page, "Remove photo 2")
    press(dialog, "Remove")
    expect(page.locator("#card-photos li")).to_have_count(1)
    assert record(client, "Ada")["photos"] == [first]

    press(page, "Erase person")
    press(dialog, "Erase")
    expect(page.locator("#names button")).to_have_text(PEOPLE[1:])
    expect(page.locator("#card-body")).to_be_hidden()
    go(page, "Enrol")
    enrol(page, "Ada", photo(0))
    press(dialog, "Enrol again")
    expect_enrolled(page, "Ada")


def test_the_list_pages_and_filters(visit, gallery):
    others = [f"Person {number}" for number in range(10, 27)]
    photos = {name: photo(10 + index) for index, name in enumerate(others)}
    morf_dist.enroll(photos, gallery, cluster="none")
    page = visit(PHONE)
    go(page, "People")
    listed, pager = page.locator("#names button"), page.locator("#names-pager")
    expect(listed).to_have_text([*PEOPLE, *others[:-1]])
    press(pager, "Next")
    expect(listed).to_have_text(others[-1:])
    page.get_by_label("Find a name").fill("a")
    expect(listed).to_have_text(["Ada", "Bashir", "Dara"])
    page.get_by_label("Find a name").fill("")
    pager.get_by_label("Page").fill("99")
    page.keyboard.press("Enter")
    expect(listed).to_have_text(others[-1:])
    morf_dist.remove(gallery, others[-1])
    expect(listed).to_have_count(20)
    expect(pager).to_be_hidden()


@both_widths
def test_duplicates_are_reviewed(visit, client, gallery, device):
    for person in range(3):
        add(gallery, f"{PEOPLE[person]} 2", photo(person, (10, 0)))
    page = visit(device)
    go(page, "Duplicates")
    press(page, "Find duplicates")
    pairs = page.locator("#pairs li")
    expect_pictures(pairs.locator("img"), 6)
    press(pairs.filter(has_text="Ada 2"), "Merge…")
    press(page.get_by_role("dialog"), f"Keep {isolated('Ada 2')}")
    expect(pairs).to_have_count(2)
    assert len(record(client, "Ada 2")["photos"]) == 2
    assert "Ada" not in names(client)
    press(pairs.filter(has_text="Bashir 2"), "Skip")
    client.delete("/people", params={"subject": "Chiyo 2"})
    look_again(page)
    expect(page.locator("#pairs-status")).to_contain_text("No pairs to review.")
    expect(pairs).to_have_count(0)


# Nothing outlives its gallery or its token


def test_changes_by_another_client_reach_every_view(visit, client, gallery):
    page = visit()
    drop(page, "probe", photo(0))
    expect(page.locator("#verdict")).to_have_text("Ada")
    open_card(page, "Ada")
    press(page, "Add attribute")
    page.keyboard.insert_text("unsaved")
    add(gallery, "Ada", photo(0, (10, 0)))
    look_again(page)
    expect(page.locator("#card-photos li")).to_have_count(2)
    expect(page.get_by_label("Attribute", exact=True)).to_have_value("unsaved")

    press(page, "Erase person")
    expect(page.get_by_role("dialog")).to_be_visible()
    client.post("/rename", params={"subject": "Ada", "to": "Lovelace"})
    expect(page.locator("#names button")).to_have_text([*PEOPLE[1:], "Lovelace"])
    expect(page.locator("body")).not_to_contain_text("Ada")
    expect(page.locator("dialog, #card img[src]")).to_have_count(0)
    go(page, "Identify")
    expect(page.locator("#verdict")).to_have_text("Lovelace")


def test_an_answer_on_its_way_is_never_shown_after_an_erasure(visit, client):
    page = visit()
    # The page's own regular look at the gallery must not be what saves it.
    page.clock.install()
    page.reload()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.evaluate("""() => new MutationObserver(() => {
        window.sawAda ||= document.body.textContent.includes("Ada");
    }).observe(document.body, { subtree: true, childList: true })""")
    with delayed(page, "**/identify?*") as answered:
        drop(page, "probe", photo(0))
        answered()
        client.delete("/people", params={"subject": "Ada"})
    expect(page.locator("#verdict")).to_have_text("Unknown")
    assert page.evaluate("window.sawAda") is False


def test_nothing_outlives_a_replaced_gallery(visit, client, gallery, tmp_path):
    # The same name, for somebody else.
    morf_dist.enroll({"Ada": photo(STRANGER)}, tmp_path / "other", cluster="none")
    add(gallery, "Dara 2", photo(3, (10, 0)))
    page = visit()
    drop(page, "probe", photo(0))
    expect(page.locator("#verdict")).to_have_text("Ada")
    go(page, "Duplicates")
    press(page, "Find duplicates")
    expect(page.locator("#pairs li")).to_have_count(1)
    open_card(page, "Ada")
    go(page, "Enrol")
    with delayed(page, "**/preview?") as answered:
        enrol(page, "Emre", photo(NEWCOMER))
        answered()
        replace(gallery, tmp_path / "other")
        expect(page.locator("body")).not_to_contain_text(re.compile("Ada|Dara"))
    expect(page.locator("#uploads .status")).to_contain_text("the gallery was replaced")
    expect(page.locator("#pairs li, #card img[src]")).to_have_count(0)
    assert names(client) == ["Ada"]


def test_nothing_outlives_a_token(visit, server):
    page = visit()
    drop(page, "probe", photo(0))
    expect_pictures(page.locator("#candidates img"), len(PEOPLE))
    open_card(page, "Bashir")
    with page.expect_event("load"):
        page.evaluate("token => location.hash = `token=${token}`", server.search_token)
    expect(page.locator("#verdict")).to_have_text("Who is it?")
    expect(page.locator("body")).not_to_contain_text(re.compile("Ada|Bashir"))
    expect(page.locator("#tabs")).to_be_hidden()

    drop(page, "probe", photo(3))
    expect(page.locator("#candidates .name")).to_have_count(len(PEOPLE))
    expect(page.locator("#candidates img")).to_have_count(0)
    # As after a restart of the service with other tokens.
    page.route("**/state?", lambda route: route.continue_(headers={"Authorization": "Bearer old"}))
    expect(page.locator("#sign-in-status")).to_have_text("That token is not valid.")
    expect(page.locator("body")).not_to_contain_text("Dara")


def test_by_keyboard_alone(visit, server):
    page = visit(DESKTOP | {"color_scheme": "dark"}, token=None)
    # Playwright starts to catch choosers some time after it is asked, and a key can beat it.
    page.on("filechooser", lambda _: None)

    def tab_to(selector, key):
        expect(page.locator(selector).first).to_be_visible()
        for _ in range(40):
            if page.locator(f"{selector}:focus").count():
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#token", "x")
    page.keyboard.insert_text(" wrong é")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in-status")).to_contain_text("not valid")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(server.token)
    page.keyboard.press("Enter")
    with page.expect_file_chooser() as chooser:
        tab_to("#probe", "Space")
    chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": photo(2)})
    tab_to("#candidates .named .name", "Enter")
    expect(page.locator("#relit")).to_be_visible()
    tab_to("#azimuth", "Home")
    eventually(lambda: leftness(page) < -10)
    tab_to("#sign-out", "Enter")
    expect(page.locator("#sign-in")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("Chiyo")
