// The conversation view: its state, its permission mode, scrolling and keys.

import { showRewound } from "./back.js";
import { composer, conversation, hasKeyboard, input, restore, returnUnsent, send } from "./composer.js";
import { $, actions, choose, forPage, fragment, get, poll, post, reporting } from "./page.js";
import { recommend, recommendedRows } from "./recommendation.js";
import { abandonedNotes, answer, requestsChanged } from "./requests.js";
import { refreshList } from "./sidebar.js";
import { follow } from "./stream.js";

const scroller = $("#scroller");
const base = `/c/${encodeURIComponent(conversation)}`;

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

let revealed;

/** A request that does not fit is shown from its start, so that its buttons are not in view before what they allow. */
function revealRequest() {
  const form = $("form[data-request]");
  if (!form || form.dataset.id === revealed) return;
  revealed = form.dataset.id;
  keepPinned();
  if (!pinned || form.getBoundingClientRect().top >= scroller.getBoundingClientRect().top) return;
  pinned = false;
  form.scrollIntoView();
}

const sizes = new ResizeObserver(keepPinned);
[scroller, $("#cards"), $("#working")].forEach((element) => sizes.observe(element));

// The menu shows the mode that the next message will run in: the one chosen here, or a queued message's, or the present one.
const menu = $("#mode");
const modes = { chosen: "", queued: "", current: menu.value };

function showMode() {
  menu.value = modes.chosen || modes.queued || modes.current;
}

async function sendMessage() {
  if (!(await send(modes.chosen))) return;
  modes.chosen = "";
  showRewound(null);
  actions.latest();
}

async function answerRequest(form, button) {
  const deliver = (fields) => {
    pinned = true;
    return post(`${base}/requests/${form.dataset.request}`, fields);
  };
  if (!(await answer(form, button, deliver))) return;
  if (hasKeyboard && (form.contains(document.activeElement) || document.activeElement === document.body)) input.focus();
}

async function checkStatus() {
  const status = JSON.parse(await get("/status", { session: composer.dataset.session }).catch((error) => {
    if (!conversation || error.status) $("#trouble").textContent = error.message;
    throw error;
  }));
  if (status.configured === $("fieldset", composer).disabled) return location.reload();
  $("#trouble").replaceChildren(fragment(status.problem));
  const fresh = menu.cloneNode();
  fresh.append(fragment(status.modes));
  if (status.problem || fresh.isEqualNode(menu)) return;
  menu.replaceChildren(fragment(status.modes));
  modes.current = $("[selected]", menu)?.value ?? "";
  showMode();
}

let listedState = "";

function showState(patch) {
  const state = [patch.busy, patch.requests > 0].join();
  if (state !== listedState) refreshList().catch(() => {}); // it is polled too
  listedState = state;
  $("#stop").hidden = !patch.running;
  $("#stop-agents").hidden = patch.running || !patch.busy;
  $("#working").hidden = !patch.busy || patch.requests > 0;
  $("#waiting").hidden = patch.requests === 0;
  $("#waiting span").textContent = patch.requests === 1 ? "A request waits for your answer" : `${patch.requests} requests wait for your answer`;
  $("#activity").textContent = patch.activity;
  $("#usage").textContent = patch.usage;
  if (patch.mode || (patch.queuedMode ?? "") !== modes.queued) {
    Object.assign(modes, { current: patch.mode ?? modes.current, queued: patch.queuedMode ?? "" });
    showMode();
  }
  if (patch.cards) {
    requestsChanged();
    abandonedNotes().forEach((text) => restore({ text }));
    returnUnsent();
  }
  recommend(patch.recommendation);
  revealRequest();
  document.body.dataset.busy = patch.busy;
}

function showGone(message) {
  showState({ busy: false, requests: 0, usage: "" });
  $("#connection").textContent = message;
  $("#send").disabled = true;
}

Object.assign(actions, {
  stop: () => post(`${base}/stop`),
  stopAgents: () => post(`${base}/stop`, { agents: true }),
  async rename() {
    const field = $("#rename input");
    field.value = $("h1").textContent;
    field.select();
    if ((await choose($("#rename"))) !== "rename") return;
    $("h1").textContent = JSON.parse(await post(`${base}/rename`, { title: field.value }));
    document.title = `${$("h1").textContent} · Toolyard`;
    await refreshList();
  },
  latest() {
    pinned = true;
    keepPinned();
  },
  request() {
    const form = $("form[data-request]");
    form?.focus({ preventScroll: true });
    form?.scrollIntoView();
  },
});

document.addEventListener("submit", reporting((event) => {
  if (event.target.closest("dialog")) return;
  event.preventDefault();
  return event.target === composer ? sendMessage() : answerRequest(event.target, event.submitter);
}));

menu.addEventListener("change", () => (modes.chosen = menu.value));

/** The button that a key presses. Where Alt and a key type another character, they go on doing so. */
function buttonFor(event) {
  // In a request's form, Esc may be meant for a date picker, and would cost what was filled in.
  if (event.key === "Escape" && event.target.closest("form[data-request], #find")) return null;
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

returnUnsent();
poll(checkStatus, 4000);
if (conversation) follow(conversation, showState, showGone);
else document.body.dataset.busy = false;
