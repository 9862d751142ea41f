// The photos on the page, and the queue that keeps their answers current.

import { Card } from "./card.js";
import { $, picker } from "./dom.js";
import { onChange, onSwitch } from "./state.js";
import { count } from "./words.js";

const AT_ONCE = 2;

/** By their elements. */
const cards = new Map();
const inView = new Set();
let running = 0;

const viewport = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting && cards.has(target)) inView.add(cards.get(target));
      else inView.delete(cards.get(target));
    }
    advance();
  },
  { rootMargin: "100% 0px" },
);

export function addPhotos(files) {
  const added = files.map((file) => new Card(file, { wake: advance, remove }));
  for (const card of added) {
    cards.set(card.node, card);
    viewport.observe(card.node);
  }
  $("#cards").prepend(...added.map((card) => card.node));
  advance();
}

function remove(card) {
  if (card.node.contains(document.activeElement)) (card.node.nextSibling ?? $("#pick-photos")).focus();
  viewport.unobserve(card.node);
  cards.delete(card.node);
  inView.delete(card);
  card.destroy();
  $("#clear").hidden = !cards.size;
}

/** Every photo is answered once. After a change, those far out of view wait until they are scrolled to. */
function nextCard() {
  const isDue = (card) => card.stale && !card.running;
  return [...inView].find(isDue) ?? [...cards.values()].find((card) => isDue(card) && !card.answered);
}

function advance() {
  for (let card; running < AT_ONCE && (card = nextCard()); ) {
    running += 1;
    card.classify().finally(() => {
      running -= 1;
      advance();
    });
  }
  $("#clear").hidden = !cards.size;
  $("#progress").textContent = running ? "Classifying…" : `${count(cards.size, "photo")} done.`;
}

picker($("#pick-photos"), $("#photo-files"), addPhotos);
$("#clear").onclick = () => {
  cards.forEach(remove);
  $("#pick-photos").focus();
};
onSwitch(() => cards.forEach((card) => card.reset()));
onChange(() => {
  cards.forEach((card) => card.expire());
  advance();
});
