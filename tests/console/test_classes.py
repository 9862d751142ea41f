from urllib.parse import quote

from playwright.sync_api import expect

from tests.console.console import payloads
from tests.toy import photo


def stored(api, name):
    return api.get(f"/v1/classes/{quote(name, safe='')}").raise_for_status().json()


def names(api):
    return [each["name"] for each in api.get("/v1/classes").json()["classes"]]


def test_renaming_alters_nothing_else_and_any_name_stays_text(console, api):
    old, new = "<script>alert(1)</script> a/../b?c#d", "100%2F \"é\" 'طائر' 鳥 <img src=x>"
    description = {
        "text": ["red\r\nall over ", ""],
        "attributes": {"wings": True, "horns": False, "legs": 1.0, "size": 0.1234567890123, "__proto__": 0.0},
        "parent": " A>B ",
        "metadata": {"id": 2**63 + 1, "price": 2.0, "nested": [None, {"<b>": 1}]},
        "reject": True,
    }
    api.register({"name": old, **description})
    console.open()
    editor = console.edit(old)
    editor.get_by_label("Name", exact=True).fill(new)
    console.save(editor)
    expect(console.classes).to_contain_text([new])
    assert repr({field: stored(api, new)[field] for field in description}) == repr(description)

    editor = console.edit(new)
    editor.get_by_label("Phrase 1").fill("blue")
    editor.get_by_label("horns", exact=True).select_option("Not known")
    editor.get_by_label("Number for legs").fill("4")
    console.click("Add an attribute")
    console.page.keyboard.type("tail")
    console.save(editor)
    edited = stored(api, new)
    assert edited["text"] == ["blue"]
    assert edited["attributes"] == {"wings": True, "legs": 4, "size": 0.1234567890123, "__proto__": 0, "tail": True}

    editor = console.edit(new)
    console.click("Delete class")
    console.confirm("Cancel")
    assert names(api) == [new]
    console.click("Delete class")
    console.confirm("Delete")
    expect(console.classes).to_have_count(0)
    assert names(api) == []


def test_neither_an_edit_nor_a_new_class_overwrites_what_another_wrote(console, api):
    api.register({"name": "red", "text": "first"})
    console.refusals = {412}
    page = console.open()
    editor = console.edit("red")
    editor.get_by_label("Phrase 1").fill("mine")
    api.register({"name": "red", "text": "theirs"})
    console.click("Save")
    console.click("Load their version")
    expect(editor.get_by_label("Phrase 1")).to_have_value("theirs")

    def overtake(route):
        if route.request.method == "PUT":
            api.register({"name": "red", "text": "at the last moment"})
        route.continue_()

    page.route("**/v1/classes/red?*", overtake)
    editor.get_by_label("Phrase 1").fill("mine")
    console.click("Save")
    expect(editor.get_by_role("alert")).to_contain_text("has changed since you read it")
    page.keyboard.press("Escape")
    console.confirm("Discard")

    console.click("New class")
    page.keyboard.type("RED\n")
    expect(console.dialog("New class").get_by_role("alert")).to_contain_text("There is a class “red” already")
    assert stored(api, "red")["text"] == "at the last moment"


def test_example_photos_are_added_viewed_and_deleted_in_the_midst_of_an_edit(console, api):
    api.register(["red"])
    console.refusals = {422}
    page = console.open()
    editor = console.edit("red")
    editor.get_by_label("Parent").fill("Warm")
    console.pick("Add photos", {"a.png": photo("red", 1), "bad.png": b"", "b.png": photo("red", 2)})
    expect(editor.get_by_role("alert")).to_contain_text("bad.png")
    console.click("View example 2")
    expect(console.dialog("Example photo").get_by_role("img")).not_to_have_js_property("naturalWidth", 0)
    page.keyboard.press("Escape")
    console.click("Delete example 1")
    console.confirm("Delete")
    expect(editor.get_by_role("listitem")).to_have_count(1)
    console.save(editor)
    assert (stored(api, "red")["examples"], stored(api, "red")["parent"]) == (1, "Warm")


def test_a_trained_bundle_takes_its_own_attributes_or_photos_alone(console, trained_server, trained_api):
    trained_api.register({"name": "nameless"}, force=True)
    page = console.open(trained_server.url)
    expect(console.classes).to_contain_text(["knows a new class only by its attributes"])
    console.click("New class")
    editor = console.dialog("New class")
    page.keyboard.type("Brick")
    editor.get_by_label("r", exact=True).select_option("Number")
    editor.get_by_label("Number for r").fill("80.5")
    editor.get_by_label("g", exact=True).select_option("No")
    console.save(editor)
    assert repr(stored(trained_api, "Brick")["attributes"]) == "{'r': 80.5, 'g': False}"

    console.click("New class")
    page.keyboard.type("Sky")
    console.send("drop", "sky.png", photo("cyan"))
    console.save(editor)
    assert stored(trained_api, "Sky")["examples"] == 1


def test_one_attribute_among_hundreds_is_found_and_changed_alone(console, api):
    attributes = {f"has_part::{number}": number / 7 for number in range(312)}
    api.register({"name": "red", "attributes": attributes})
    console.open()
    editor = console.edit("red")
    expect(editor.get_by_role("button", name="Show all 312")).to_be_visible()
    editor.get_by_label("Find an attribute").fill("300 PART")
    editor.get_by_role("combobox").select_option("Yes")
    console.save(editor)
    assert repr(stored(api, "red")["attributes"]) == repr(attributes | {"has_part::300": True})


def test_the_list_is_paged_and_searched_by_the_server(console, api):
    api.register([f"item {number:02}" for number in range(60)] + ["50% red"])
    page = console.open()
    expect(page.get_by_text("1–25 of 61 classes")).to_be_visible()  # noqa: RUF001
    expect(console.classes).to_have_count(25)
    console.click("Next page")
    expect(console.classes.first).to_have_text("item 24")
    page.get_by_label("Search classes").fill("% RE")
    expect(console.classes).to_have_text(["50% red"])


def test_an_import_is_previewed_and_sync_asks_before_removing(console, api):
    api.register(["red", "blue", "lime"])
    api.add_examples("lime", [photo("lime")])
    console.refusals = {422}
    page = console.open()
    console.send("drop", "empty.csv", b"name\n")
    importer = console.dialog("Import a table")
    expect(importer.get_by_role("alert")).to_contain_text("empty.csv")
    expect(importer.get_by_role("button", name="Import")).to_be_disabled()

    table = b"name;text;notes\nred;warm;1\nteal one;teal;2\nteal two;teal;3\n"
    importer.get_by_label("Table CSV").set_input_files(payloads({"classes.csv": table}))
    importer.get_by_label("Sync").check()
    outcomes = ["2 addedteal oneteal two", "1 changedred", "1 removedblue", "1 kept for their example photoslime"]
    expect(importer.get_by_role("group")).to_have_text(outcomes)
    expect(importer).to_contain_text("metadatanotes")
    expect(importer).to_contain_text("have examples are kept (1)")
    console.click("Import", importer)
    expect(page.get_by_role("alertdialog", name="Remove 1 class?")).to_be_visible()
    assert names(api) == ["blue", "lime", "red"]

    console.confirm("Import and remove")
    expect(page.get_by_role("region", name="Classes")).to_contain_text("can hardly be told from “teal")
    assert names(api) == ["lime", "red", "teal one", "teal two"]


def test_a_collection_is_made_tuned_left_and_deleted(console, api, collection):
    api.register(["red", "blue"])
    name = f"<b>shop/50% & {collection}"
    console.refusals = {409}
    page = console.open()
    console.send("drop", "a.png", photo("red"))
    console.expect_answer("a.png", "red")
    console.click("Collection settings")
    page.get_by_label("Minimum familiarity").fill("5")
    console.save(console.dialog("Settings of"))
    expect(console.card("a.png")).to_contain_text("Unfamiliar")

    console.click("New collection")
    page.keyboard.type(f"{name}\n")
    expect(console.card("a.png")).to_contain_text("There are no classes yet")
    switcher = page.get_by_label("Collection", exact=True)
    switcher.select_option(collection)
    expect(console.classes).to_have_count(2)

    switcher.select_option(name)
    console.click("Collection settings")
    console.click("Delete collection")
    console.confirm("Delete")
    expect(switcher).to_have_value("default")
    left = {each["name"]: each["min_familiarity"] for each in api.get("/v1/collections").json()["collections"]}
    assert name not in left
    assert left[collection] == 5
