// The list of conversations: kept current, searched, and deleted from.

import { $, actions, choose, fragment, get, keep, kept, poll, post, reporting } from "./page.js";

const list = $("#conversations");
const query = $("#find");
let count = 0;
let listed = "";
let latest = 0;

/** Reloads as much of the list as is shown, and keeps the focus where it was. */
export async function refreshList() {
  const mine = ++latest;
  const html = await get("/conversations", { current: list.dataset.current, q: query.value, count });
  if (mine !== latest || html === listed || $("dialog[open]")) return;
  listed = html;
  const item = document.activeElement.closest("#conversations li");
  const [place, control] = [[...list.children].indexOf(item), document.activeElement.localName];
  list.replaceChildren(fragment(html));
  if (!item) return;
  const same = [...list.children].find((each) => item.dataset.id && each.dataset.id === item.dataset.id);
  (same ?? list.children[place])?.querySelector(same ? control : "a, button")?.focus({ preventScroll: true });
}

Object.assign(actions, {
  older(button) {
    count = button.value;
    return refreshList();
  },
  async delete(button) {
    const item = button.closest("li");
    $("#confirm strong").textContent = $("a", item).title;
    if ((await choose($("#confirm"))) !== "delete") return;
    await post(`/c/${encodeURIComponent(item.dataset.id)}/delete`);
    if (item.dataset.id === list.dataset.current) location.assign("/");
    else await refreshList();
  },
});

let typing;
query.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(reporting(refreshList), 150);
});

// A search lasts while its results are opened, one after another.
list.addEventListener("click", (event) => event.target.closest("a") && keep("find", query.value));
query.value = kept("find") ?? "";
sessionStorage.removeItem("find");
if (query.value) reporting(refreshList)();

poll(refreshList, 4000);
