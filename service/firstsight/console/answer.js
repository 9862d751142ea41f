// How an answer and its explanation are shown.

import { button, element } from "./dom.js";
import { percent, quoted } from "./words.js";

const REASONS = {
  unfamiliar: "Unfamiliar: it is unlike every class.",
  ambiguous: "Ambiguous: no class reaches the minimum score.",
  rejected: "Rejected: it matches a class that is set to answer “unknown”.",
};
const TERMS = { phrase: "Name and phrases", description: "Trained description", examples: "Example photos" };

/** `choose` is given the label of a prediction that is clicked. */
export function answerView(answer, choose) {
  const ancestors = answer.ancestors?.map(({ label, score }) =>
    element("li.tag", {}, element("bdi", {}, label), ` ${percent(score)}`),
  );
  return [
    element(answer.unknown ? "h3.unknown" : "h3", { dir: "auto" }, answer.label ?? "Unknown"),
    answer.unknown && element("p.muted", {}, REASONS[answer.reason] ?? answer.reason),
    ancestors && element("ol.tags", { "aria-label": "Ancestors" }, ancestors),
    element("ol.predictions", { "aria-label": "Predictions" }, answer.predictions.map((each) => bar(each, choose))),
  ];
}

function bar({ label, score }, choose) {
  const action = `Make it an example of ${quoted(label)}`;
  const parts = [element("bdi.grow.clipped", {}, label), element("span.score", {}, percent(score))];
  const properties = { "data-key": label, "aria-label": `${label}, ${percent(score)}. Make it an example`, title: action };
  const node = button(".prediction", parts, () => choose(label), properties);
  node.style.setProperty("--score", score);
  return element("li", {}, node);
}

export function explanationView({ explanation, familiarity, predictions }) {
  const { runner_up: rival, margin, terms, phrases, attributes, nearest_example: nearest } = explanation;
  const winner = quoted(predictions[0].label);
  const effects = (evidence) => evidence.map(({ name, effect }) => [name, (effect < 0 ? "" : "+") + effect.toFixed(2)]);
  const lead = rival ? `${winner} leads ${quoted(rival)} by ${margin.toFixed(2)} in log-odds.` : `${winner} is the only class.`;
  return [
    element("p", {}, lead),
    rival && section("The lead comes from", effects(terms.map((term) => ({ ...term, name: TERMS[term.name] ?? term.name })))),
    section("Phrases in its favour", effects(phrases)),
    section("Attributes in its favour", effects(attributes)),
    section("Likeness", [
      ["Familiarity", familiarity.toFixed(2)],
      ...(nearest ? [[`Nearest example, of ${quoted(nearest.label)}`, nearest.similarity.toFixed(2)]] : []),
    ]),
  ];
}

function section(title, rows) {
  const pairs = rows.map(([name, value]) => [element("dt", { dir: "auto" }, name), element("dd", {}, value)]);
  return rows.length && [element("h4", {}, title), element("dl", {}, pairs)];
}
