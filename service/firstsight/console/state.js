// What the parts of the page share: the collection in view, and word that it has changed.

export const DEFAULT_COLLECTION = "default";

export const state = {
  collection: new URLSearchParams(location.search).get("collection") || DEFAULT_COLLECTION,
  /** The attributes that the bundle was trained on. With none, any attribute will do. */
  attributes: [],
};

const events = new EventTarget();

export const onChange = (listener) => events.addEventListener("change", listener);
export const onSwitch = (listener) => events.addEventListener("switch", listener);
export const announceChange = () => events.dispatchEvent(new Event("change"));

export function switchTo(collection) {
  state.collection = collection;
  history.replaceState(null, "", `?${new URLSearchParams({ collection })}`);
  events.dispatchEvent(new Event("switch"));
  announceChange();
}
