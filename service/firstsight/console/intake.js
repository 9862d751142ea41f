// Files that are dropped or pasted anywhere on the page.

export function onFiles(receive) {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");

  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(false);
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => (item.webkitGetAsEntry()?.isDirectory ? walk(item.webkitGetAsEntry()) : item.getAsFile()));
    const files = (await Promise.all(found)).flat();
    if (files.length) receive(files);
  });
  addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // Cells copied from a spreadsheet come with a picture of themselves.
    const isTyping = types.includes("text/plain") && event.target.matches?.("input, textarea");
    if (!files.length || isTyping) return;
    event.preventDefault();
    receive([...files]);
  });
}

/** The files under a dropped folder, but for hidden ones such as .DS_Store. */
async function walk(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const children = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    children.push(...batch.filter((child) => !child.name.startsWith(".")));
  }
  children.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return (await Promise.all(children.map(walk))).flat();
}
