// The Tools view: search as you type, a tool's schema, running it, and the servers' states.

import { $, actions, forPage, fragment, get, post, reporting } from "./page.js";

const query = $("#search input");
const results = $("#results");
const pending = {};

/** Abandons the last request of a kind, so that a slow answer cannot replace a later one. */
function supersede(kind) {
  pending[kind]?.abort();
  pending[kind] = new AbortController();
  return pending[kind].signal;
}

/** Keeps the address in step, so that a reload or a link gives the same view. */
function remember(key, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(key, value);
  else url.searchParams.delete(key);
  history.replaceState(null, "", url.pathname + url.search);
  markChosen();
}

function markChosen() {
  const chosen = new URL(location).searchParams.get("tool");
  for (const link of results.querySelectorAll("a")) link.ariaCurrent = link.dataset.tool === chosen ? "true" : null;
}

async function search() {
  const q = query.value;
  results.replaceChildren(fragment(await get("/tools/results", { q }, supersede("search"))));
  results.scrollTop = 0;
  remember("q", q);
}

async function show(tool) {
  $("#detail").replaceChildren(fragment(await get("/tools/detail", { tool }, supersede("detail"))));
  remember("tool", tool);
  $("#detail").focus({ preventScroll: true });
  $("#detail").scrollIntoView();
}

async function run(form) {
  const [start, stop] = form.querySelectorAll("button");
  const outcome = $("#outcome");
  if (start.disabled) return;
  [start.disabled, stop.hidden] = [true, false];
  outcome.replaceChildren();
  try {
    outcome.replaceChildren(fragment(await post("/tools/run", new FormData(form), supersede("run"))));
    outcome.scrollIntoView({ block: "nearest" });
  } finally {
    [start.disabled, stop.hidden] = [false, true];
  }
}

let servers = "";

async function refreshServers() {
  const html = await get("/tools/servers").catch(() => null);
  $("#connection").textContent = html === null ? "Reconnecting…" : "";
  if (html === null || html === servers) return;
  servers = html;
  $("#servers").replaceChildren(fragment(html));
}

Object.assign(actions, {
  abort: () => pending.run.abort(),
  async more(button) {
    button.parentElement.replaceWith(fragment(await get("/tools/results", { page: button.value }, supersede("search"))));
  },
});

let typing;
query.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(reporting(search), 60);
});

results.addEventListener("click", reporting((event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  return show(link.dataset.tool);
}));

document.addEventListener("submit", reporting(async (event) => {
  if (event.target.closest("dialog")) return;
  event.preventDefault();
  if (event.target.id === "run") return run(event.target);
  clearTimeout(typing);
  await search();
  $("a", results)?.click();
}));

document.addEventListener("keydown", (event) => {
  if (!forPage(event)) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && event.target.closest("#finder")) {
    event.preventDefault();
    const stops = [query, ...results.querySelectorAll("a, button")];
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.closest("#run")?.requestSubmit();
  }
});

markChosen();
if (matchMedia("not (pointer: coarse)").matches) query.focus();
setInterval(() => document.hidden || refreshServers(), 3000);
