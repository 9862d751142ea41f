// Switching between collections, making and deleting them, and their thresholds.

import { get, latest, named, request } from "./api.js";
import { attempt, confirm, onSubmit, open, toast } from "./dialogs.js";
import { $, element, fill } from "./dom.js";
import { announceChange, DEFAULT_COLLECTION, onChange, state, switchTo } from "./state.js";
import { count, nameKey, quoted } from "./words.js";

const settings = $("#settings");
const thresholds = [...settings.querySelectorAll("input")];

let shownRevision;

const isDefault = () => nameKey(state.collection) === DEFAULT_COLLECTION;

/** All collections, and the one in view, which does not exist until it is first written. */
async function fetchCollections() {
  const { collections } = await get("collections");
  let current = collections.find(({ name }) => nameKey(name) === nameKey(state.collection));
  if (!current) {
    current = { name: state.collection, revision: 0, classes: 0, min_score: 0, min_familiarity: 0 };
    collections.push(current);
  }
  return { collections, current };
}

function show({ collections, current }) {
  fill($("#collection"), collections.map(({ name }) => element("option", { value: name }, name)));
  $("#collection").value = current.name;
  shownRevision = current.revision;
}

async function openSettings() {
  const { current } = await fetchCollections();
  $("#settings-title").textContent = `Settings of ${quoted(current.name)}`;
  $("#delete-collection").textContent = isDefault() ? "Empty collection" : "Delete collection";
  $("#delete-collection").hidden = !current.revision;
  for (const input of thresholds) input.value = input.defaultValue = current[input.name];
  open(settings);
}

async function deleteCollection() {
  const { current } = await fetchCollections();
  const verb = isDefault() ? "Empty" : "Delete";
  const lost = `Its ${count(current.classes, "class", "classes")} and all example photos will be deleted.`;
  if (!(await confirm(`${verb} ${quoted(current.name)}?`, `${lost} This cannot be undone.`, verb))) return;
  await request("DELETE", named("collections", current.name));
  settings.close();
  switchTo(DEFAULT_COLLECTION);
}

/** Others change collections too. */
async function catchUp() {
  if ((await fetchCollections()).current.revision !== shownRevision) announceChange();
}

const report = (error) => toast(error.message);

onSubmit(settings, async () => {
  const changed = thresholds.filter((input) => input.value !== input.defaultValue);
  const json = Object.fromEntries(changed.map((input) => [input.name, input.valueAsNumber]));
  if (changed.length) await request("PUT", named("collections", state.collection), { json });
  settings.close();
  announceChange();
});
onSubmit($("#new-collection"), async () => {
  const response = await request("PUT", named("collections", $("#collection-name").value), { json: {} });
  $("#new-collection").close();
  switchTo((await response.json()).name);
});
$("#collection").onchange = ({ target }) => switchTo(target.value);
$("#open-settings").onclick = () => openSettings().catch(report);
$("#delete-collection").onclick = () => attempt(settings, deleteCollection);
$("#open-new-collection").onclick = () => {
  $("#collection-name").value = "";
  open($("#new-collection"));
};
addEventListener("focus", () => shownRevision === undefined || catchUp().catch(report));
onChange(latest(fetchCollections, show, report));
