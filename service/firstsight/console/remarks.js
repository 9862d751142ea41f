// What the server remarks about a registration: warnings, lookalikes, and classes that it cannot fully use.

import { $, cross, element, fill, note } from "./dom.js";
import { number, quoted } from "./words.js";

const SHOWN = 20;

/** The notes to show, which may be none. */
export function remarks({ warnings = [], similar = [], classes }) {
  const lines = [
    ...warnings,
    ...classes.filter(({ problem }) => problem).map(({ name, problem }) => `${quoted(name)}: ${problem}`),
    ...similar.map(({ name, like }) => `${quoted(name)} can hardly be told from ${quoted(like)}.`),
  ];
  if (lines.length > SHOWN) lines.splice(SHOWN, Infinity, `And ${number(lines.length - SHOWN)} more.`);
  if (similar.length) lines.push("Example photos, or a description of what differs, will set lookalikes apart.");
  return lines.length ? note("warning", element("ul.stack.grow", {}, lines.map((line) => element("li", {}, line)))) : null;
}

/** They stay above the list of classes until dismissed. */
export function showRemarks(registration) {
  const shown = remarks(registration);
  shown?.append(cross("Dismiss", () => (fill($("#notes")), $("#search").focus())));
  fill($("#notes"), shown);
  // On a narrow screen that list may be out of sight.
  if (shown) $(".panes [data-pane=classes]").click();
}
