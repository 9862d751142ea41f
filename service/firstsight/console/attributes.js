// The attribute editor: every attribute of a trained bundle, or else any that the user names.

import { $, element, fill } from "./dom.js";
import { state } from "./state.js";
import { count, nameKey, number, quoted } from "./words.js";

const AT_FIRST = 6;
const KINDS = { unknown: "Not known", yes: "Yes", no: "No", number: "Number" };

/** Each is {name, kind, value, trained}. Only those in view have controls, as there can be thousands. */
let rows = [];
let given;
let showingAll = false;

export function showAttributes(attributes) {
  given = attributes;
  const unset = new Map(state.attributes.map((attribute) => [nameKey(attribute.name), attribute]));
  rows = Object.entries(attributes ?? {}).map(([name, value]) => {
    const trained = unset.get(nameKey(name));
    unset.delete(nameKey(name));
    return typeof value === "number" ? { name, kind: "number", value, trained } : { name, kind: value ? "yes" : "no", trained };
  });
  for (const trained of unset.values()) rows.push({ name: trained.name, kind: "unknown", trained });
  showingAll = false;
  $("#attribute-search").value = "";
  $("#add-attribute").hidden = state.attributes.length > 0;
  render();
}

export function readAttributes() {
  const known = rows.filter(({ name, kind }) => kind !== "unknown" && (name.trim() || kind !== "yes"));
  if (!known.length) return Object.keys(given ?? {}).length ? null : given;
  const names = new Set();
  for (const { name, kind, value } of known) {
    if (!name.trim()) throw new Error("An attribute has no name. Name it, or choose “Not known”.");
    if (names.has(nameKey(name))) throw new Error(`The attribute ${quoted(name)} is there twice. Keep one.`);
    if (kind === "number" && !Number.isFinite(value)) throw new Error(`Give ${quoted(name)} a number, or choose “Not known”.`);
    names.add(nameKey(name));
  }
  return Object.fromEntries(known.map(({ name, kind, value }) => [name, kind === "number" ? value : kind === "yes"]));
}

function render() {
  const words = nameKey($("#attribute-search").value).split(" ");
  const found = rows.filter(({ name }) => words.every((word) => nameKey(name).includes(word)));
  const visible = showingAll ? found : found.slice(0, AT_FIRST);
  fill($("#attributes"), visible.map(controls), rows.length && !found.length && element("p.muted", {}, "None matches."));
  $("#attribute-search").hidden = rows.length <= AT_FIRST;
  $("#all-attributes").hidden = found.length <= AT_FIRST;
  $("#all-attributes").textContent = showingAll ? "Show fewer" : `Show all ${number(found.length)}`;
  describe();
}

function describe() {
  const known = rows.filter(({ kind }) => kind !== "unknown").length;
  $("#attributes-hint").textContent = state.attributes.length
    ? `${number(known)} of ${count(state.attributes.length, "attribute")} given. The model estimates any that are not known.`
    : "Traits that show in a photo, such as “red wings”. Choose “Not known” to remove one.";
}

function controls(row) {
  const { trained } = row;
  const options = Object.entries(KINDS).map(([value, text]) => element("option", { value }, text));
  const kind = element("select", { value: row.kind }, options);
  const range = trained ? [trained.min, trained.max].map((end) => Number(end.toPrecision(3))).join(" to ") : "";
  const value = element("input", { type: "number", step: "any", value: row.value ?? "", placeholder: range, title: range });
  const name = trained
    ? element("span", { title: row.name }, row.name.replaceAll("_", " ").replace("::", ": "))
    : element("input", { value: row.name, dir: "auto", placeholder: "Attribute", "aria-label": "Attribute name" });
  const update = () => {
    kind.ariaLabel = row.name || "New attribute";
    value.ariaLabel = `Number for ${kind.ariaLabel}`;
    value.hidden = row.kind !== "number";
  };
  name.oninput = () => ((row.name = name.value), update());
  kind.onchange = () => ((row.kind = kind.value), update(), describe());
  value.oninput = () => (row.value = value.valueAsNumber);
  update();
  return element("div.attribute", {}, name, kind, value);
}

$("#attribute-search").oninput = render;
$("#attribute-search").onkeydown = (event) => event.key !== "Enter";
$("#all-attributes").onclick = () => {
  showingAll = !showingAll;
  render();
};
$("#add-attribute").onclick = () => {
  rows.push({ name: "", kind: "yes" });
  showingAll = true;
  $("#attribute-search").value = "";
  render();
  $("#attributes > :last-child input").focus();
};
