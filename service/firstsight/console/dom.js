// Building the page. Text only ever enters it as text nodes and attribute values, never as markup.

export const $ = (selector, root = document) => root.querySelector(selector);

const present = (children) => children.flat(Infinity).filter(Boolean);

/** An element from "tag.class.class", its properties and its children. A name with a dash is an attribute. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...present(children));
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return node;
}

/** Replace the children. The keyboard's focus stays on the control with the same `data-key`, or else close by. */
export function fill(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(...present(children));
  if (!focused) return;
  const same = [...container.querySelectorAll("[data-key]")].find((node) => node.dataset.key === focused.dataset.key);
  (same ?? container.closest("[tabindex]"))?.focus({ preventScroll: true });
}

export const button = (selector, text, onclick, properties = {}) =>
  element(`button${selector}`, { type: "button", onclick, ...properties }, text);

export const cross = (label, onclick, properties = {}) =>
  button(".quiet.cross", "×", onclick, { "aria-label": label, title: label, ...properties });

export const note = (kind, ...children) => element(`div.note.${kind}`, {}, children);

/** Make a button choose files through a hidden input. The same file can be chosen twice. */
export function picker(opener, input, receive) {
  opener.onclick = () => input.click();
  input.onchange = () => {
    receive([...input.files]);
    input.value = "";
  };
}

/** Shows an image, or the file's kind where the browser cannot (HEIC, TIFF). `release` frees it. */
export function thumbnail(blob) {
  const kind = blob.name?.match(/\.(\w{1,5})$/)?.[1].toUpperCase();
  const image = element("img", { alt: "", loading: "lazy", decoding: "async", src: URL.createObjectURL(blob) });
  image.onerror = () => image.replaceWith(element("span.muted", {}, kind ? `${kind}: no preview` : "No preview"));
  return { node: element("span.thumbnail", {}, image), url: image.src, release: () => URL.revokeObjectURL(image.src) };
}
