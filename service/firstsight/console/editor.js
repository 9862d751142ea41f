// The dialog that creates, changes and deletes a class.

import { call, named, scoped } from "./api.js";
import { readDescription, showDescription } from "./description.js";
import { attempt, confirm, onSubmit, open, showFailure, toast } from "./dialogs.js";
import { $, button, fill, note, picker } from "./dom.js";
import { sendExamples, showExamples, stagedExamples, stageExamples } from "./examples.js";
import { parseExactly } from "./json.js";
import { showRemarks } from "./remarks.js";
import { announceChange } from "./state.js";
import { count, quoted } from "./words.js";

const dialog = $("#editor");

/** The class as it was read, or null while it is new. */
let stored = null;
let edited = false;

export function createClass() {
  show(null);
  open(dialog);
}

export async function editClass(name) {
  try {
    show(await read(name));
    open(dialog);
  } catch (error) {
    toast(error.message);
    announceChange();
  }
}

/** A new class's photos wait for Save. */
export function addExamples(files) {
  if (dialog.ariaBusy) return showFailure(dialog, new Error("Still working. Add those photos again in a moment."));
  if (stored) return attempt(dialog, () => sendExamples(stored.description.name, files));
  edited = true;
  stageExamples(files);
}

async function read(name) {
  const response = await scoped("GET", named("classes", name));
  const text = await response.text();
  const { seen, examples, problem, revision, ...description } = JSON.parse(text);
  description.metadata = parseExactly(text).metadata;
  return { description, seen, examples, problem, etag: response.headers.get("ETag") };
}

function show(found) {
  adopt(found);
  edited = false;
  showDescription(found?.description ?? { name: "" });
  showExamples(found?.description.name);
}

function adopt(found) {
  stored = found;
  $("#editor-title").textContent = found ? "Edit class" : "New class";
  $("#delete-class").hidden = !found;
  fill(
    $("#editor-notes"),
    found?.problem && note("warning", found.problem),
    found?.seen && note("info", "The model was trained on photos of this class, and knows it by this name."),
  );
}

/** The class as it is now. Example photos change its ETag too, so only another description counts as a conflict. */
async function unchanged() {
  const current = await read(stored.description.name);
  if (JSON.stringify(current.description) === JSON.stringify(stored.description)) return current;
  const remedy = button(".small", "Load their version", () => {
    show(current);
    showFailure(dialog, null);
    $("#class-name").focus();
  });
  throw Object.assign(new Error("Someone else has changed this class since you opened it. Their version stands."), { remedy });
}

async function replace(description) {
  const headers = { "If-Match": (await unchanged()).etag };
  return { classes: [await call("PUT", named("classes", stored.description.name), { json: description, headers })] };
}

async function create(description) {
  const { name } = description;
  // Registering merges by name, which would overwrite a class that is already there.
  const preview = await call("POST", "classes", { json: { name }, query: { dry_run: true, force: true } });
  if (!preview.added.length) throw new Error(`There is a class ${quoted(preview.classes[0].name)} already. Choose another name.`);
  // Photos go first, since a trained model may know the class by nothing else.
  const photos = stagedExamples();
  if (photos.length) await sendExamples(name, photos, async () => adopt(await read(name)));
  return call("POST", "classes", { json: description });
}

function finish(message) {
  dialog.close();
  toast(message);
  announceChange();
}

onSubmit(dialog, async () => {
  const description = readDescription();
  const registration = await (stored ? replace : create)(description);
  finish(`Saved ${quoted(registration.classes[0].name)}.`);
  showRemarks(registration);
});

$("#delete-class").onclick = () =>
  attempt(dialog, async () => {
    const { description, examples, etag } = await unchanged();
    const photos = examples ? `Its ${count(examples, "example photo")} will be deleted too. ` : "";
    if (!(await confirm(`Delete ${quoted(description.name)}?`, `${photos}This cannot be undone.`, "Delete"))) return;
    await call("DELETE", named("classes", description.name), { headers: { "If-Match": etag } });
    finish(`Deleted ${quoted(description.name)}.`);
  });

picker($("#pick-examples"), $("#example-files"), addExamples);
dialog.oninput = ({ target }) => (edited ||= !["search", "file"].includes(target.type));
dialog.addEventListener("cancel", async (event) => {
  if (!edited || event.defaultPrevented || event.target !== dialog) return;
  event.preventDefault();
  if (await confirm("Discard your changes?", "They have not been saved.", "Discard")) dialog.close();
});
