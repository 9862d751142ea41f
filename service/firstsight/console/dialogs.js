// Questions, confirmations, and the failures of what a dialog was asked to do.

import { $, fill, note } from "./dom.js";

const TOAST_SECONDS = 6;

let toastTimer;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 1000 * TOAST_SECONDS);
}

export function open(dialog) {
  showFailure(dialog, null);
  dialog.returnValue = "";
  dialog.showModal();
  $(".fields", dialog).scrollTop = 0;
}

/** Whether the dialog was closed with its "yes" button. */
export function ask(dialog) {
  open(dialog);
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export function confirm(question, consequence, verb) {
  $("#confirm-title").textContent = question;
  $("#confirm-text").textContent = consequence;
  $("#confirm-yes").textContent = verb;
  return ask($("#confirm"));
}

/** An error may bring a `remedy`, which is a button. */
export function showFailure(dialog, error) {
  const place = $(".failure", dialog);
  if (place) fill(place, error && note("error", error.message, error.remedy));
}

/** Do one thing at a time for a dialog. If it fails, the dialog says why and keeps what was typed. */
export async function attempt(dialog, action) {
  if (dialog.ariaBusy) return;
  dialog.ariaBusy = "true";
  dialog.closedBy = "none";
  showFailure(dialog, null);
  try {
    await action();
  } catch (error) {
    if (dialog.open) showFailure(dialog, error);
    else toast(error.message);
  } finally {
    dialog.ariaBusy = null;
    dialog.closedBy = "closerequest";
  }
}

export function onSubmit(dialog, action) {
  $("form", dialog).onsubmit = (event) => {
    event.preventDefault();
    attempt(dialog, action);
  };
}

for (const dialog of document.querySelectorAll("dialog")) {
  // What is under way belongs to what the dialog shows, so that stays until it is done.
  dialog.addEventListener("cancel", (event) => dialog.ariaBusy && event.preventDefault());
  $("[data-cancels]", dialog)?.addEventListener("click", () => {
    if (dialog.dispatchEvent(new Event("cancel", { cancelable: true }))) dialog.close();
  });
}
