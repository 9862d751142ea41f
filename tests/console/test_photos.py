from io import BytesIO

from PIL import Image
from playwright.sync_api import expect

from tests.toy import photo


def test_a_new_user_is_led_from_an_empty_registry_to_an_answer_by_keyboard(console):
    console.refusals = {409}
    page = console.open()
    expect(page.get_by_text("Start by saying what to look for")).to_be_visible()
    console.send("drop", "a.png", photo("red"))
    expect(console.card("a.png")).to_contain_text("There are no classes yet")

    opener = page.get_by_role("button", name="New class")
    opener.focus()
    for count, name in enumerate(("red", "blue"), 1):
        page.keyboard.press("Enter")
        page.keyboard.type(f"{name}\n")
        expect(console.classes).to_have_count(count)
        expect(opener).to_be_focused()
    console.expect_answer("a.png", "red")
    expect(page.get_by_text("Start by saying what to look for")).to_be_hidden()


def test_each_photo_gets_its_own_answer_or_error(console, api):
    api.register([{"name": "red", "parent": "Colour > Warm"}, {"name": "blue"}, {"name": "lime", "reject": True}])
    console.refusals = {422}
    console.open()
    tiff = photo("blue", kind="TIFF")
    console.pick("Choose photos", {"a.png": photo("red"), "bad.jpg": b"text", "b.tiff": tiff, "c.png": photo("lime")})
    console.send("paste", "pasted.png", photo("blue"))

    for filename, label in {"a.png": "red", "b.tiff": "blue", "c.png": "Unknown", "pasted.png": "blue"}.items():
        console.expect_answer(filename, label)
    expect(console.card("bad.jpg").locator(".error")).to_contain_text("bad.jpg")
    expect(console.card("b.tiff")).to_contain_text("TIFF: no preview")
    expect(console.card("c.png")).to_contain_text("Rejected")
    card = console.card("a.png")
    expect(card.locator("img")).to_have_js_property("naturalWidth", Image.open(BytesIO(photo("red"))).width)
    expect(card.get_by_role("list", name="Ancestors")).to_have_text("Colour >99%Warm >99%")
    console.click("Why?", card)
    expect(card).to_contain_text("“red” leads")


def test_one_click_makes_an_example_and_another_moves_it(console, api):
    api.register(["red", "blue"])
    console.open()
    console.send("drop", "a.png", photo("teal"))
    card = console.card("a.png")

    def owners():
        return [example["class"] for example in api.get("/v1/examples").json()["examples"]]

    prediction = card.get_by_role("button", name="red, ")
    prediction.press("Enter")
    console.expect_answer("a.png", "red")
    expect(console.classes.last).to_contain_text("1 photo")
    expect(prediction).to_be_focused()
    assert owners() == ["red"]

    card.get_by_label("Make it an example of the class").fill("Sea / lake")
    console.click("Add as an example", card)
    console.expect_answer("a.png", "Sea / lake")
    assert owners() == ["Sea / lake"]

    console.click("Undo", card)
    expect(card).not_to_contain_text("Now an example")
    assert owners() == []


def test_many_photos_go_two_at_a_time_and_wait_out_a_busy_server(console, api):
    api.register(["red", "blue"])
    console.refusals = {429}
    page, held = console.open(), []
    page.route("**/v1/classify?*", lambda route: held.append(route), times=3)
    console.pick("Choose photos", {f"{number}.png": photo("red", number) for number in range(20)})
    expect(page.get_by_role("article")).to_have_count(20)
    page.wait_for_timeout(300)
    assert len(held) == 2

    for route in held[:2]:
        route.fulfill(status=429, headers={"Retry-After": "0.1"}, json={"error": "Full.", "code": "busy"})
    expect(page.get_by_role("heading", name="red", exact=True)).to_have_count(19)
    held[2].continue_()
    expect(page.get_by_role("heading", name="red", exact=True)).to_have_count(20)


def test_on_a_phone_both_panes_and_the_editor_fit(console, api):
    long = "red " + "x" * 200
    api.register([{"name": long, "text": "y" * 300, "attributes": {"z" * 100: 3}}, "blue"])
    console.page.set_viewport_size({"width": 360, "height": 700})
    page = console.open()
    console.send("drop", f"{long}.png", photo("red"))
    expect(page.get_by_role("list", name="Predictions")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    console.click("Classes")
    editor = console.edit(long)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert editor.locator(".fields").evaluate("fields => fields.scrollWidth - fields.clientWidth") == 0
    expect(editor.get_by_role("button", name="Save")).to_be_in_viewport(ratio=1)
