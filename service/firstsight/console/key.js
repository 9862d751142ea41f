// The key: asked for when the server wants one, and kept for this tab alone.

import { ask } from "./dialogs.js";
import { $ } from "./dom.js";
import { announceChange, onChange } from "./state.js";

const STORED_AS = `firstsight key ${location.pathname}`;

let asking = null;
let declined = false;

export function authorization() {
  const key = sessionStorage.getItem(STORED_AS);
  // A header holds bytes, and the server compares them as UTF-8.
  return key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
}

/** Whether there is now another key to try, after a request with the headers `tried` was refused with `code`. */
export async function obtainKey(code, tried) {
  const mayOnlyRead = code === "forbidden" && tried.Authorization;
  if (code !== "unauthorized" && !mayOnlyRead) return false;
  if (authorization().Authorization !== tried.Authorization) return true;
  if (mayOnlyRead) return askOnce("This key may only classify and read. To make changes, enter the admin key.");
  const reason = tried.Authorization ? "That key was not accepted." : "This server needs a key.";
  // Once refused, do not ask again for each waiting photo.
  declined ||= !(await askOnce(reason));
  if (declined) throw new Error("This server needs a key. Enter it under “Key”.");
  return true;
}

/** Requests that are refused together share one question. */
function askOnce(reason) {
  asking ??= askForKey(reason).finally(() => (asking = null));
  return asking;
}

async function askForKey(reason) {
  $("#open-key").hidden = false;
  $("#key-reason").textContent = reason;
  const given = await ask($("#key"));
  if (given) sessionStorage.setItem(STORED_AS, $("#key-text").value.trim());
  $("#key-text").value = "";
  return given;
}

$("#open-key").hidden = !sessionStorage.getItem(STORED_AS);
$("#open-key").onclick = async () => {
  if (await askOnce("Enter a key, or leave it empty to forget the present one.")) announceChange();
};
onChange(() => (declined = false));
