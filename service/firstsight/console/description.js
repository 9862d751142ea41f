// The editor's fields. One that is left alone gives back exactly the value that it was shown.

import { readAttributes, showAttributes } from "./attributes.js";
import { $, element, fill } from "./dom.js";
import { parseExactly } from "./json.js";

let shown, readName, readParent, readMetadata, phraseReaders;

export function showDescription(description) {
  shown = description;
  const { name, attributes, parent, metadata, reject } = description;
  readName = bind($("#class-name"), name);
  readParent = bind($("#class-parent"), parent);
  readMetadata = bind($("#class-metadata"), metadata, metadata && JSON.stringify(metadata, null, 2), parseMetadata);
  $("#class-reject").checked = reject;
  showAttributes(attributes);
  phraseReaders = [];
  fill($("#phrases"));
  for (const phrase of phrasesShown()) addPhrase(phrase);
}

export function readDescription() {
  const name = readName();
  if (!name) throw new Error("Give the class a name.");
  const reject = $("#class-reject").checked;
  return { name, text: readText(), attributes: readAttributes(), parent: readParent(), metadata: readMetadata(), reject };
}

/** Show a value in a control, and give the function that reads it back. Controls alter line breaks by themselves. */
function bind(control, value, text = value, parse = (typed) => typed) {
  control.value = text ?? "";
  const untouched = control.value;
  return () => {
    if (control.value === untouched) return value;
    return control.value.trim() ? parse(control.value) : null;
  };
}

function parseMetadata(text) {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(`The metadata is not valid JSON. Write it as {"sku": "1037"}. (${error.message})`);
  }
}

const phrasesShown = () => (shown.text?.length ? [shown.text].flat() : [null]);

function addPhrase(phrase) {
  const control = element("textarea", { rows: 1, dir: "auto", "aria-label": `Phrase ${phraseReaders.length + 1}` });
  phraseReaders.push(bind(control, phrase));
  $("#phrases").append(control);
  return control;
}

function readText() {
  const phrases = phraseReaders.map((read) => read());
  if (phrases.every((phrase, index) => phrase === (phrasesShown()[index] ?? null))) return shown.text;
  const given = phrases.filter(Boolean);
  if (!given.length) return null;
  return given.length > 1 || Array.isArray(shown.text) ? given : given[0];
}

$("#add-phrase").onclick = () => addPhrase(null).focus();
