// Importing a table, after a preview of what it would do.

import { call, latest } from "./api.js";
import { confirm, onSubmit, open, showFailure, toast } from "./dialogs.js";
import { $, element, fill } from "./dom.js";
import { remarks, showRemarks } from "./remarks.js";
import { announceChange } from "./state.js";
import { count, number } from "./words.js";

const LISTED = 100;
const OUTCOMES = { added: "added", changed: "changed", removed: "removed", kept: "kept for their example photos" };

const dialog = $("#importer");

const send = (dryRun) => {
  const sync = $("#sync").checked;
  const query = { dry_run: dryRun, sync, discard_examples: sync && $("#discard").checked };
  return call("POST", "classes", { query, form: { file: $("#table-file").files[0] } });
};

const loadPreview = latest(
  () => $("#table-file").files.length && send(true),
  (plan) => plan && showPlan(plan),
  (error) => {
    fill($("#preview"));
    showFailure(dialog, error);
    // Or the browser would not notice when the corrected file is chosen.
    if (error.code?.startsWith("bad_")) $("#table-file").value = "";
  },
);

export function openImporter(file) {
  if (!dialog.open) {
    $("form", dialog).reset();
    open(dialog);
  }
  if (file) {
    const transfer = new DataTransfer();
    transfer.items.add(file);
    $("#table-file").files = transfer.files;
  }
  preview();
}

function preview() {
  $("#discard").parentElement.hidden = !$("#sync").checked;
  $("#apply-import").disabled = true;
  showFailure(dialog, null);
  fill($("#preview"), $("#table-file").files.length && element("p.muted", {}, "Reading the table…"));
  loadPreview();
}

function showPlan(plan) {
  const outcomes = Object.entries(OUTCOMES).filter(([field]) => plan[field].length);
  const same = plan.classes.length - plan.added.length - plan.changed.length;
  const roles = [...new Set(Object.values(plan.columns))];
  const headers = (role) => Object.keys(plan.columns).filter((header) => plan.columns[header] === role);
  fill(
    $("#preview"),
    roles.length && element("h3", {}, "How the columns were read"),
    element("dl.columns", {}, roles.map((role) => [element("dt", {}, role), element("dd", {}, tags(headers(role), 8))])),
    element("h3", {}, "What importing will do"),
    outcomes.map(([field, outcome]) =>
      element(
        `details.${field}`,
        { open: field === "removed" || plan[field].length <= 12 },
        element("summary", {}, `${number(plan[field].length)} ${outcome}`),
        tags(plan[field], LISTED),
      ),
    ),
    same && element("p.muted", {}, `${count(same, "class", "classes")} already as in the table.`),
    remarks(plan),
  );
  $("#apply-import").disabled = false;
}

function tags(names, most) {
  const rest = names.length > most && element("li.muted", {}, `and ${number(names.length - most)} more`);
  return element("ul.tags", {}, names.slice(0, most).map((name) => element("li.tag", { dir: "auto" }, name)), rest);
}

/** The collection may have changed since the preview, so this asks about what would be removed now. */
async function mayRemove() {
  const plan = await send(true);
  showPlan(plan);
  if (!plan.removed.length) return true;
  const photos = $("#discard").checked ? ", with their example photos" : "";
  const consequence = `Those that the table does not list will be deleted${photos}. This cannot be undone.`;
  return confirm(`Remove ${count(plan.removed.length, "class", "classes")}?`, consequence, "Import and remove");
}

dialog.onchange = preview;
onSubmit(dialog, async () => {
  if ($("#sync").checked && !(await mayRemove())) return;
  const done = await send(false);
  dialog.close();
  toast(`Imported: ${["added", "changed", "removed"].map((field) => `${number(done[field].length)} ${field}`).join(", ")}.`);
  showRemarks(done);
  announceChange();
});
