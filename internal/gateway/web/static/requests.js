// Answers to requests. An answer counts only if the person has had time to see what it is for.

import { $, keep, kept } from "./page.js";

const settleTime = 700;
const openForms = () => [...document.querySelectorAll("form[data-request]")];
let shown = "";
let timer;

/** Holds answers back for a moment, since another request may have come to stand under the pointer. */
function settle() {
  document.body.dataset.settling = "";
  clearTimeout(timer);
  timer = setTimeout(() => delete document.body.dataset.settling, settleTime);
}

/** Call it whenever cards have changed. */
export function requestsChanged() {
  const now = openForms().map((form) => form.dataset.id).join();
  if (now && now !== shown) settle();
  shown = now;
  // What was filled in for an MCP server is in no log, so only this tab can show it.
  for (const list of document.querySelectorAll("[data-filled]:empty")) {
    for (const pair of kept(`filled:${list.dataset.filled}`) ?? []) {
      list.append(...["dt", "dd"].map((tag, i) => Object.assign(document.createElement(tag), { textContent: pair[i] })));
    }
  }
}

function filledIn(form) {
  const shownValue = (input) => (input.closest(".option") ? input.checked && input.parentElement.textContent : input.value);
  const pairs = [...form.querySelectorAll("fieldset")].map((field) => [
    $("legend", field).firstChild.textContent, [...field.elements].map(shownValue).filter(Boolean).join(", "),
  ]);
  return pairs.filter(([, value]) => value);
}

/** Sends a request's form through deliver, and resolves to whether it did. */
export async function answer(form, button, deliver) {
  if ("settling" in document.body.dataset) {
    settle(); // presses that keep coming were not meant for this request
    return false;
  }
  if (form.ariaBusy) return false;
  form.ariaBusy = "true";
  if (button.value === "accept") keep(`filled:${form.dataset.id}`, filledIn(form));
  try {
    await deliver(new FormData(form, button));
  } catch (error) {
    form.ariaBusy = null;
    sessionStorage.removeItem(`filled:${form.dataset.id}`);
    throw error;
  }
  sessionStorage.removeItem(`draft:${form.dataset.id}`);
  return true;
}

const typedIn = new Set();

/** Returns, once, what was typed into requests that have closed without this tab's answer. */
export function abandonedNotes() {
  const closed = [...typedIn].filter((input) => !input.isConnected);
  closed.forEach((input) => typedIn.delete(input));
  return closed.filter((input) => !input.form.ariaBusy).map((input) => input.value).filter(Boolean);
}

function noteTyping(input) {
  if (input.matches("[name=reason], [name^=other]")) typedIn.add(input);
}

document.addEventListener("input", ({ target }) => {
  const form = target.closest("form[data-request]");
  if (!form) return;
  noteTyping(target);
  keep(`draft:${form.dataset.id}`, String(new URLSearchParams(new FormData(form))));
});

/** Fills a form in as it was before a reload, or a look at another page. */
function restoreDraft(form) {
  const draft = kept(`draft:${form.dataset.id}`);
  if (draft === null) return;
  const values = new URLSearchParams(draft);
  for (const input of form.querySelectorAll("input")) {
    if (input.closest(".option")) input.checked = values.getAll(input.name).includes(input.value);
    else input.value = values.get(input.name);
    noteTyping(input);
  }
}

// Neither the second half of a double click nor a key that is held down is a decision.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[data-request] button")) event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.closest("form[data-request]")) event.preventDefault();
});
document.addEventListener("visibilitychange", () => shown && settle());

openForms().forEach(restoreDraft);
requestsChanged();
