// Requests to the service. URLs are relative, so the console works under any prefix of a proxy.

import { authorization, obtainKey } from "./key.js";
import { state } from "./state.js";

const RETRIES = { 429: 60, 503: 5 };

const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

/** The response, after asking for a key and waiting out a busy server as need be. A refusal throws, with its `code`. */
export async function request(method, path, { query = {}, json, form, headers = {} } = {}) {
  const url = `v1/${path}?${new URLSearchParams(query)}`;
  const body = form ? formData(form) : JSON.stringify(json);
  if (json) headers = { ...headers, "Content-Type": "application/json" };
  for (let retries = 0; ; ) {
    const credentials = authorization();
    const sending = fetch(url, { method, body, headers: { ...headers, ...credentials }, cache: "no-store" });
    const response = await sending.catch(() => {
      throw new Error(`The server could not be reached${form ? ", or the file could not be read" : ""}.`);
    });
    if (response.ok) return response;
    const refusal = await response.json().catch(() => ({}));
    if (retries < RETRIES[response.status]) {
      retries += 1;
      await pause((Number(response.headers.get("Retry-After")) || 1) * (1 + Math.random() / 2));
    } else if (!(await obtainKey(refusal.code, credentials))) {
      const message = refusal.error ?? `The server answered with status ${response.status}.`;
      throw Object.assign(new Error(message), { code: refusal.code });
    }
  }
}

/** A request to the collection in view. */
export const scoped = (method, path, options = {}) =>
  request(method, path, { ...options, query: { collection: state.collection, ...options.query } });

/** The body of the reply to a request to the collection in view. */
export const call = async (...parts) => (await scoped(...parts)).json();

/** The body of a reply about the whole server. */
export const get = async (path) => (await request("GET", path)).json();

export const isAboutOnePhoto = (error) => ["bad_image", "too_large"].includes(error.code);

export function named(kind, name) {
  if (/^\.{0,2}$/.test(name.trim())) throw new Error("Give it a name, other than “.” or “..”.");
  return `${kind}/${encodeURIComponent(name)}`;
}

/** A function whose calls overtake each other: only the latest one's result, or error, is delivered. */
export function latest(load, deliver, fail) {
  let turns = 0;
  return async (...parts) => {
    const turn = ++turns;
    try {
      const result = await load(...parts);
      if (turn === turns) deliver(result);
    } catch (error) {
      if (turn === turns) fail(error);
    }
  };
}

function formData(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) data.append(name, value);
  return data;
}
