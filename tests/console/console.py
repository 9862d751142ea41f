"""The console in a browser, driven by what a user sees: roles, labels and text."""

from base64 import b64encode
from urllib.parse import urlencode

from playwright.sync_api import expect

SEND_FILE = """([kind, name, content]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0))], name));
    document.body.dispatchEvent(kind === "drop"
        ? new DragEvent(kind, { dataTransfer: data, bubbles: true })
        : new ClipboardEvent(kind, { clipboardData: data, bubbles: true }));
}"""


def payloads(files):
    return [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files.items()]


class Console:
    def __init__(self, page, url, collection):
        self.page, self.url, self.collection = page, url, collection
        self.faults = []
        self.refusals = set()
        """Statuses that the test provokes. Chromium logs each as an error."""
        self.classes = page.get_by_role("list", name="Classes").get_by_role("button")
        page.on("console", self._check_message)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", self._check_request)

    def open(self, url=None):
        self.url = url or self.url
        self.page.goto(f"{self.url}/?{urlencode({'collection': self.collection})}")
        return self.page

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def dialog(self, title):
        return self.page.get_by_role("dialog", name=title)

    def confirm(self, verb):
        self.click(verb, self.page.get_by_role("alertdialog"))

    def pick(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files(payloads(files))

    def send(self, kind, name, content):
        """Drop or paste a file."""
        self.page.evaluate(SEND_FILE, [kind, name, b64encode(content).decode()])

    def card(self, filename):
        return self.page.get_by_role("article", name=filename, exact=True)

    def expect_answer(self, filename, label):
        expect(self.card(filename).get_by_role("heading", level=3)).to_have_text(label)

    def edit(self, name):
        self.classes.filter(has=self.page.get_by_text(name, exact=True)).click()
        expect(self.dialog("Edit class")).to_be_visible()
        return self.dialog("Edit class")

    def save(self, dialog, button="Save"):
        self.click(button, dialog)
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def _check_message(self, message):
        provoked = any(f"responded with a status of {status}" in message.text for status in self.refusals)
        if message.type == "error" and not provoked:
            self.faults.append(f"{message.text} {message.location['url']}")

    def _check_request(self, request):
        if not request.url.startswith((f"{self.url}/", "blob:", "data:")):
            self.faults.append(f"A request for {request.url}")
