from hashlib import sha256

import pytest
from playwright.sync_api import expect

from tests.console.console import payloads
from tests.processes import serving
from tests.toy import photo

READER, ADMIN = "reader-key", "admin-clé"


@pytest.fixture(scope="module")
def keyed_server(toy_bundle, tmp_path_factory):
    keys = {"FIRSTSIGHT_API_KEY": READER, "FIRSTSIGHT_ADMIN_KEY": ADMIN}
    with serving(toy_bundle, tmp_path_factory.mktemp("registry") / "keyed.db", **keys) as server:
        yield server


def behind_a_proxy(console):
    """Answer under /apps/vision alone. A request for anything else becomes one of the console's faults."""
    prefix = "/apps/vision"
    console.url += prefix
    console.page.route(f"**{prefix}/**", lambda route: route.continue_(url=route.request.url.replace(prefix, "", 1)))


@pytest.mark.parametrize("path", ["/", "/docs", "/static/main.js", "/static/swagger-ui-bundle.js"])
def test_pages_need_no_key_and_are_cached_by_their_content(keyed_server, path):
    reply = keyed_server.http.get(path).raise_for_status()
    policy = reply.headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert reply.headers["cache-control"] == "no-cache"
    assert sha256(reply.content).hexdigest().startswith(reply.headers["etag"].strip('"'))
    assert keyed_server.http.get(path, headers={"If-None-Match": f"W/{reply.headers['etag']}"}).status_code == 304
    assert keyed_server.http.get(path, headers={"If-None-Match": '"older"'}).status_code == 200


@pytest.mark.parametrize("path", ["/static/missing.js", "/static/..%2Fsettings.py", "/static/"])
def test_only_the_consoles_files_are_served(keyed_server, path):
    assert keyed_server.http.get(path).json()["code"] == "not_found"


def test_the_key_is_asked_for_and_a_reader_is_told_to_use_the_admin_key(console, keyed_server):
    console.refusals = {401, 403}
    page = console.open(keyed_server.url)
    question = console.dialog("Enter a key")

    def enter(key, when_told):
        expect(question).to_contain_text(when_told)
        page.keyboard.type(f"{key}\n")

    enter("wrong", "This server needs a key")
    enter(READER, "That key was not accepted")
    console.click("Add your first class")
    page.keyboard.type("red")
    console.pick("Add photos", {"a.png": photo("red")})
    console.click("Save")
    expect(question).to_contain_text("may only classify and read")
    console.click("Cancel", question)
    expect(console.dialog("New class").get_by_role("alert")).to_contain_text("may only classify and read")
    console.click("Save")
    enter(ADMIN, "may only classify and read")
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.reload()
    expect(console.edit("red").locator("img")).not_to_have_js_property("naturalWidth", 0)


def test_the_console_and_the_documentation_work_behind_a_proxy(console, api, collection):
    api.register(["red", "blue"])
    behind_a_proxy(console)
    page = console.open()
    expect(console.classes).to_have_count(2)

    page.get_by_role("link", name="API").click()
    operation = page.locator("#operations-classify-classify")
    operation.get_by_text("/v1/classify").click()
    operation.get_by_placeholder("collection").fill(collection)
    operation.locator("input[type=file]").set_input_files(payloads({"a.png": photo("blue")}))
    console.click("Execute", operation)
    expect(operation.locator(".live-responses-table")).to_contain_text('"label": "blue"')
