// Starts the console and connects its parts.

import { get } from "./api.js";
import "./classes.js";
import "./collections.js";
import { toast } from "./dialogs.js";
import { $ } from "./dom.js";
import { addExamples, createClass } from "./editor.js";
import { openImporter } from "./importer.js";
import { onFiles } from "./intake.js";
import { addPhotos } from "./photos.js";
import { announceChange, onChange, state } from "./state.js";

const TABLE = /\.(csv|tsv|xlsx|json)$/i;
const OPENERS = { editor: createClass, importer: openImporter };

let described = false;

async function describeBundle() {
  if (described) return;
  const [info, { attributes }] = await Promise.all([get("info"), get("attributes")]);
  described = true;
  state.attributes = attributes;
  $("#bundle").textContent = [info.backbone.name, info.method?.name].filter(Boolean).join(" · ");
  $("#first-step").textContent = info.method
    ? `This model knows a new class by its ${info.method.reads.join(" or ")}, or by example photos.`
    : "A name is enough. A description or a few example photos make it surer.";
}

/** A narrow screen shows one pane at a time. */
function showPane(pane) {
  document.body.dataset.pane = pane;
  for (const tab of $(".panes").children) tab.ariaPressed = tab.dataset.pane === pane;
}

for (const tab of $(".panes").children) tab.onclick = () => showPane(tab.dataset.pane);
for (const opener of document.querySelectorAll("[data-opens]")) opener.onclick = () => OPENERS[opener.dataset.opens]();

onFiles((files) => {
  const dialogs = [...document.querySelectorAll("dialog[open]")].map((dialog) => dialog.id).join();
  if (dialogs === "editor") addExamples(files);
  else if (dialogs === "importer") openImporter(files[0]);
  else if (dialogs) return;
  else if (files.length === 1 && TABLE.test(files[0].name)) openImporter(files[0]);
  else {
    showPane("photos");
    addPhotos(files);
  }
});
onChange(() => describeBundle().catch((error) => toast(error.message)));
announceChange();
