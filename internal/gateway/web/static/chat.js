// The conversation view: the composer, answers to requests, scrolling and keys.

import { $, actions, composing, forPage, post, refreshList, reporting } from "./page.js";
import { chosenTools, forgetTools, recommend, recommendedRows } from "./recommendation.js";
import { follow } from "./stream.js";

const composer = $("#composer");
const input = composer.elements.text;
const scroller = $("#scroller");
const mode = $("#mode");
const conversation = composer.elements.conversation.value;
const base = `/c/${encodeURIComponent(conversation)}`;
const draftKey = (id) => `draft:${id}`;
const hasKeyboard = matchMedia("not (pointer: coarse)").matches;

// The view stays at the end until someone scrolls up.
let pinned = true;
let lastTop = 0;

function keepPinned() {
  if (pinned) scroller.scrollTop = scroller.scrollHeight;
}

scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  pinned = atEnd || (pinned && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  $("#latest").hidden = pinned;
});
// Unfolding a card must not scroll it away.
scroller.addEventListener("click", (event) => {
  if (event.target.closest("summary") && $("#stop").hidden) pinned = false;
});
const sizes = new ResizeObserver(keepPinned);
[scroller, $("#cards"), $("#working")].forEach((element) => sizes.observe(element));

function setText(text) {
  input.value = text;
  textChanged();
}

function textChanged() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
  try {
    sessionStorage.setItem(draftKey(conversation), input.value);
  } catch {
    // Storage is full: the text is kept until the page is left.
  }
}

// A message keeps its id until it is known to be stored, so sending it again cannot run it twice.
let unsent = null;
let modeChanged = false;

async function send() {
  const text = input.value;
  if (!text.trim() || $("#send").disabled) return;
  if (unsent?.text !== text) unsent = { text, id: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const tools = chosenTools();
  const fields = [["conversation", conversation], ["message", unsent.id], ["text", text], ["mode", modeChanged ? mode.value : ""]];
  $("#send").disabled = true;
  setText("");
  let id;
  try {
    id = await post("/messages", [...fields, ...tools.map((name) => ["tool", name])]);
  } catch (error) {
    setText(input.value ? `${text}\n${input.value}` : text);
    $("#send").disabled = false;
    throw error;
  }
  if (!conversation) {
    addEventListener("pagehide", () => {
      sessionStorage.setItem(draftKey(id), input.value);
      sessionStorage.removeItem(draftKey(""));
    });
    return location.assign(`/c/${encodeURIComponent(id)}`);
  }
  [unsent, modeChanged, $("#send").disabled] = [null, false, false];
  forgetTools(tools);
  actions.latest();
}

async function answer(form, button) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    await post(`${base}/requests/${form.dataset.request}`, new FormData(form, button));
  } catch (error) {
    form.ariaBusy = null;
    throw error;
  }
  if (hasKeyboard && (form.contains(document.activeElement) || document.activeElement === document.body)) input.focus();
}

function showState(patch) {
  if ($("#stop").hidden === patch.busy) refreshList();
  $("#stop").hidden = !patch.busy;
  $("#working").hidden = !patch.busy || patch.requests > 0;
  $("#waiting").hidden = patch.requests === 0;
  $("#waiting span").textContent = patch.requests === 1 ? "A request waits for your answer" : `${patch.requests} requests wait for your answer`;
  $("#activity").textContent = patch.activity;
  $("#usage").textContent = patch.usage;
  if (patch.mode && !modeChanged) mode.value = patch.mode;
  recommend(patch.recommendation);
  document.body.dataset.busy = patch.busy;
}

function showGone(message) {
  showState({ busy: false, requests: 0, usage: "" });
  $("#connection").textContent = message;
  $("#send").disabled = true;
}

Object.assign(actions, {
  stop: () => post(`${base}/stop`),
  latest() {
    pinned = true;
    keepPinned();
  },
  request() {
    const form = $("form[data-request]");
    form?.focus({ preventScroll: true });
    form?.scrollIntoView({ block: "nearest" });
  },
});

document.addEventListener("submit", reporting((event) => {
  if (event.target.closest("dialog")) return;
  event.preventDefault();
  return event.target === composer ? send() : answer(event.target, event.submitter);
}));

mode.addEventListener("change", () => (modeChanged = true));
input.addEventListener("input", textChanged);
input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || composing(event) || !hasKeyboard) return;
  event.preventDefault();
  composer.requestSubmit();
});

/** The button that a key presses. Where Alt and a key type another character, they go on doing so. */
function buttonFor(event) {
  // In a request's form, Esc may be meant for a date picker, and would cost what was filled in.
  if (event.key === "Escape" && event.target.closest("form[data-request]")) return null;
  if (event.key === "Escape") return $("[data-action=dismiss]") ?? $("#stop:not([hidden])");
  if (!event.altKey || event.ctrlKey || event.metaKey) return null;
  return event.key === "r" ? $("#waiting:not([hidden])") : recommendedRows()[Number(event.key) - 1];
}

document.addEventListener("keydown", (event) => {
  const button = forPage(event) && !event.repeat && buttonFor(event);
  if (!button) return;
  event.preventDefault();
  button.click();
});

setText(input.value || (sessionStorage.getItem(draftKey(conversation)) ?? ""));
if (hasKeyboard) input.focus();
if (conversation) follow(conversation, showState, showGone);
else document.body.dataset.busy = false;
