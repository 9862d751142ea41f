// The example photos in the editor. They are fetched as blobs, since an <img> cannot send the key.

import { call, isAboutOnePhoto, latest, scoped } from "./api.js";
import { attempt, confirm, open, showFailure } from "./dialogs.js";
import { $, button, cross, element, fill, thumbnail } from "./dom.js";
import { announceChange } from "./state.js";
import { count } from "./words.js";

const PAGE = 12;

const dialog = $("#editor");

/** The class's name, or nothing while it is new and its photos are only staged. */
let owner;
let limit = PAGE;
let staged = [];
/** By an example's id, or by a staged file. */
const thumbnails = new Map();

const load = latest(fetchPage, render, (error) => showFailure(dialog, error));

export function showExamples(name) {
  [owner, limit, staged] = [name, PAGE, []];
  thumbnails.forEach((each) => each.release());
  thumbnails.clear();
  fill($("#examples"));
  load();
}

export function stageExamples(files) {
  staged.push(...files);
  for (const file of files) thumbnails.set(file, thumbnail(file));
  load();
}

export const stagedExamples = () => staged;

/** One at a time, so that a bad photo fails alone. `onCreated` runs when the first has made a new class. */
export async function sendExamples(name, files, onCreated) {
  const failures = [];
  try {
    for (const [index, image] of files.entries()) {
      $("#examples-hint").textContent = `Adding ${index + 1} of ${files.length}…`;
      try {
        await call("POST", "examples", { form: { class: name, image } });
      } catch (error) {
        if (!isAboutOnePhoto(error)) throw error;
        failures.push(error.message);
        continue;
      }
      if (!owner) await onCreated();
      [owner, limit] = [name, limit + 1];
    }
  } finally {
    load();
    announceChange();
  }
  if (failures.length) throw new Error(`${count(failures.length, "photo")} could not be added. ${failures.slice(0, 3).join("; ")}`);
}

async function fetchPage() {
  if (!owner) return { total: staged.length, keys: staged };
  const { total, examples } = await call("GET", "examples", { query: { class: owner, limit } });
  const keys = examples.map(({ id }) => id);
  const fetchPhoto = async (id) => thumbnails.set(id, thumbnail(await (await scoped("GET", `examples/${id}`)).blob()));
  await Promise.all(keys.filter((id) => !thumbnails.has(id)).map(fetchPhoto));
  return { total, keys };
}

function render({ total, keys }) {
  const advice = "A few typical photos make a class surer.";
  const when = owner ? "Adding or deleting one takes effect at once." : "They are added when you save.";
  $("#examples-hint").textContent = total ? `${count(total, "photo")}. ${when}` : advice;
  $("#more-examples").hidden = keys.length >= total;
  fill($("#examples"), keys.map(tile));
}

function tile(key, index) {
  const { node, url } = thumbnails.get(key);
  const view = () => {
    $("#viewer img").src = url;
    open($("#viewer"));
  };
  return element(
    "li",
    {},
    button(".view", node, view, { "aria-label": `View example ${index + 1}`, "data-key": `view ${index}` }),
    cross(`Delete example ${index + 1}`, () => attempt(dialog, () => remove(key)), { "data-key": `delete ${index}` }),
  );
}

async function remove(key) {
  if (!owner) staged = staged.filter((file) => file !== key);
  else if (await confirm("Delete this example photo?", "This cannot be undone.", "Delete")) {
    await call("DELETE", `examples/${key}`);
    announceChange();
  }
  await load();
}

$("#more-examples").onclick = () => {
  limit += 2 * PAGE;
  $("#examples").focus();
  load();
};
