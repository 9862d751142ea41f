// One photo: its answer, and the controls that make it an example.

import { answerView, explanationView } from "./answer.js";
import { call, isAboutOnePhoto, latest } from "./api.js";
import { $, button, cross, element, fill, note, thumbnail } from "./dom.js";
import { announceChange, state } from "./state.js";
import { quoted } from "./words.js";

const PREDICTIONS = 4;
const SUGGESTIONS = 10;

const suggest = latest(
  (search) => call("GET", "classes", { query: { search, limit: SUGGESTIONS } }),
  (page) => fill($("#class-names"), page.classes.map(({ name }) => element("option", { value: name }))),
  () => fill($("#class-names")),
);

export class Card {
  stale = true;
  running = false;
  answered = false;

  #file;
  #wake;
  #thumbnail;
  #example = null;
  #teaching = false;
  #explaining = false;
  #answer = element("div.answer", {}, element("p.muted", {}, "Waiting…"));
  #explanation = element("div.explanation");
  #lesson = element("div", { role: "status" });
  #why = button(".quiet.small", "Why?", () => this.#toggleExplanation(), { "aria-expanded": false, hidden: true });
  #typed = element("input", {
    placeholder: "Another class…",
    "aria-label": "Make it an example of the class",
    dir: "auto",
    required: true,
    autocomplete: "off",
    oninput: () => suggest(this.#typed.value),
  });
  #controls = element(
    "form.row",
    { hidden: true, onsubmit: (event) => (event.preventDefault(), this.#teach(this.#typed.value)) },
    this.#typed,
    element("button.small", { "aria-label": "Add as an example" }, "Add"),
    this.#why,
  );

  /** `wake` tells the queue that this card wants a turn, and `remove` takes it off the page. */
  constructor(file, { wake, remove }) {
    this.#file = file;
    this.#wake = wake;
    this.#thumbnail = thumbnail(file);
    this.#typed.setAttribute("list", "class-names");
    this.node = element(
      "article.card.panel",
      { tabIndex: -1, "aria-label": file.name, "aria-busy": true },
      this.#thumbnail.node,
      element(
        "div.stack",
        {},
        element(
          "div.row",
          {},
          element("span.muted.grow.clipped", { title: file.name }, file.name),
          cross(`Remove ${file.name}`, () => remove(this)),
        ),
        this.#answer,
        this.#lesson,
        this.#controls,
      ),
      this.#explanation,
    );
  }

  expire() {
    this.stale = true;
    this.node.ariaBusy = "true";
  }

  /** Forget what belonged to the last collection. */
  reset() {
    this.#example = null;
    for (const part of [this.#lesson, this.#explanation]) fill(part);
    fill(this.#answer, element("p.muted", {}, "Waiting…"));
  }

  destroy() {
    this.node.remove();
    this.#thumbnail.release();
  }

  async classify() {
    this.stale = false;
    this.running = true;
    const { collection } = state;
    const query = { top_k: PREDICTIONS, explain: this.#explaining };
    const { results, error } = await call("POST", "classify", { query, form: { image: this.#file } }).catch(
      (error) => ({ error }),
    );
    this.running = false;
    if (collection !== state.collection) return;
    this.answered = true;
    this.node.ariaBusy = String(this.stale);
    this.#why.hidden = !results;
    this.#controls.hidden = !results && isAboutOnePhoto(error);
    fill(this.#answer, results ? answerView(results[0], (label) => this.#teach(label)) : this.#failureView(error));
    fill(this.#explanation, this.#explaining && results?.[0].explanation && explanationView(results[0]));
  }

  #failureView(error) {
    if (error.code === "no_classes") return note("info", "There are no classes yet. Add some, or name this photo’s below.");
    return note("error", error.message, !this.#controls.hidden && button(".small", "Try again", () => this.#again()));
  }

  #again() {
    this.expire();
    this.#wake();
  }

  #toggleExplanation() {
    this.#why.ariaExpanded = this.#explaining = !this.#explaining;
    if (this.#explaining) this.#again();
    else fill(this.#explanation);
  }

  /** Make the photo an example of `name`, and no longer of the class chosen before. Null only takes that back. */
  async #teach(name) {
    if (this.#teaching) return;
    this.#teaching = true;
    const query = { collection: state.collection };
    const earlier = this.#example;
    let failure;
    try {
      const added = name && (await call("POST", "examples", { query, form: { class: name, image: this.#file } }));
      if (added) this.#example = { name, id: added.ids[0] };
      if (earlier && earlier.id !== added?.ids[0]) await removeExample(earlier.id, query);
      if (!added) this.#example = null;
      this.#typed.value = "";
    } catch (error) {
      failure = note("error", error.message);
    }
    this.#teaching = false;
    if (query.collection !== state.collection) return this.reset(), this.#again();
    const undo = button(".quiet.small", "Undo", () => this.#teach(null), { "data-key": "undo" });
    fill(this.#lesson, failure, this.#example && note("good", `Now an example of ${quoted(this.#example.name)}.`, undo));
    if (this.#example !== earlier) announceChange();
  }
}

async function removeExample(id, query) {
  try {
    await call("DELETE", `examples/${id}`, { query });
  } catch (error) {
    if (error.code !== "not_found") throw error;
  }
}
