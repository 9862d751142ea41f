// The list of classes. The server searches and pages it, so its size does not matter.

import { call, latest } from "./api.js";
import { $, button, element, fill, note } from "./dom.js";
import { editClass } from "./editor.js";
import { announceChange, onChange, onSwitch } from "./state.js";
import { count, number, quoted } from "./words.js";

const PAGE = 25;
const TYPING_MILLISECONDS = 120;

let offset = 0;
let typing;

const load = latest(fetchPage, show, (error) => {
  fill($("#class-list"), element("li", {}, note("error", error.message, button(".small", "Try again", announceChange))));
  $("#range").textContent = "";
});

async function fetchPage() {
  const search = $("#search").value.trim();
  return { search, ...(await call("GET", "classes", { query: { search, offset, limit: PAGE } })) };
}

function show({ search, total, classes }) {
  if (offset && offset >= total) return turnTo(Math.max(0, Math.ceil(total / PAGE) - 1) * PAGE);
  const nothing = search ? `No name contains ${quoted(search)}.` : "No classes yet.";
  fill($("#class-list"), total ? classes.map(row) : element("li.empty.muted", {}, nothing));
  if (total || !search) $("#welcome").hidden = total > 0;
  const range = total > PAGE ? `${number(offset + 1)}–${number(offset + classes.length)} of ` : "";
  $("#range").textContent = total ? range + count(total, "class", "classes") : "";
  $("#previous").hidden = $("#next").hidden = total <= PAGE;
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  $("#previous").ariaDisabled = offset === 0;
  $("#next").ariaDisabled = offset + PAGE >= total;
}

function row({ name, text, attributes, parent, reject, seen, examples, problem }) {
  const traits = Object.keys(attributes ?? {}).length;
  const summary = [text ?? []].flat().join(" · ") || parent || (traits && count(traits, "attribute"));
  const parts = [
    element(
      "span.row",
      {},
      element("bdi.name.grow", {}, name),
      seen && element("span.tag", { title: "The model was trained on photos of this class" }, "seen"),
      reject && element("span.tag", { title: "A match is answered as unknown" }, "reject"),
      examples && element("span.tag.good", {}, count(examples, "photo")),
    ),
    summary && element("span.muted.clipped", { dir: "auto" }, summary),
    problem && element("span.problem", {}, problem),
  ];
  return element("li", {}, button(".class", parts, () => editClass(name), { "data-key": name }));
}

function turnTo(start) {
  offset = start;
  $("#class-list").scrollTop = 0;
  load();
}

for (const [pager, step] of [[$("#previous"), -PAGE], [$("#next"), PAGE]]) {
  pager.onclick = () => pager.ariaDisabled === "true" || turnTo(Math.max(0, offset + step));
}
$("#search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(turnTo, TYPING_MILLISECONDS, 0);
};
onSwitch(() => {
  offset = 0;
  $("#search").value = "";
  for (const part of [$("#notes"), $("#class-list")]) fill(part);
});
onChange(load);
