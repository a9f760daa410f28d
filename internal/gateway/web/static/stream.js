// Follows a conversation's events, and puts the cards that they carry in place.

import { $, fragment } from "./page.js";

const longestSilence = 45_000;
const longestRetry = 5_000;
const cards = $("#cards");
const cardByID = (id) => document.getElementById(`card-${id}`);

function place({ parent, after, html }) {
  let card = fragment(html).firstElementChild;
  const old = document.getElementById(card.id);
  if (old) {
    update(old, card);
    card = old;
  }
  const siblings = parent ? $(":scope > .cards", cardByID(parent)) : cards;
  const previous = after ? cardByID(after) : null;
  if (card.parentElement === siblings && card.previousElementSibling === previous) return;
  if (previous) previous.after(card);
  else siblings.prepend(card);
}

/** Gives a card new content, but keeps its nested cards, its focus and how a person folded it. */
function update(card, fresh) {
  const [before, after] = [card, fresh].map((each) => $(":scope > .own > details", each));
  const focused = before?.firstElementChild === document.activeElement;
  if (after && card.dataset.folded) after.open = before.open;
  card.firstElementChild.replaceWith(fresh.firstElementChild);
  card.dataset.state = fresh.dataset.state;
  card.ariaBusy = fresh.ariaBusy;
  card.toggleAttribute("data-draft", fresh.hasAttribute("data-draft"));
  if (focused) after.firstElementChild.focus({ preventScroll: true });
}

/** Replaces a draft's last passage, which is the only one that can have changed. */
function grow({ id, html }) {
  $(".prose", cardByID(id)).lastElementChild.replaceWith(fragment(html));
}

cards.addEventListener("click", (event) => {
  if (event.target.closest("summary")) event.target.closest(".card").dataset.folded = "by hand";
});

/** Keeps the cards up to date, across broken connections, and calls onPatch after each change. */
export function follow(conversation, onPatch, onGone) {
  let sequence = cards.dataset.sequence;
  let source, timer;
  let failures = 0;
  let gone = false;

  function close() {
    source?.close();
    clearTimeout(timer);
  }

  function retry() {
    close();
    $("#connection").textContent = "Reconnecting…";
    timer = setTimeout(connect, Math.min(250 * 2 ** failures++, longestRetry));
  }

  function connect() {
    close();
    if (gone) return;
    let first = true;
    timer = setTimeout(retry, longestSilence);
    source = new EventSource(`/c/${encodeURIComponent(conversation)}/events?after=${sequence}`);
    source.addEventListener("error", retry);
    source.addEventListener("gone", (event) => {
      gone = true;
      close();
      onGone(JSON.parse(event.data));
    });
    source.addEventListener("patch", (event) => {
      const patch = JSON.parse(event.data);
      clearTimeout(timer);
      timer = setTimeout(retry, longestSilence);
      // A new stream sends the drafts that are still open from their start.
      if (first) cards.querySelectorAll("[data-draft]").forEach((draft) => draft.remove());
      patch.removed?.forEach((id) => cardByID(id)?.remove());
      patch.cards?.forEach(place);
      patch.grown?.forEach(grow);
      [sequence, failures, first] = [patch.sequence, 0, false];
      $("#connection").textContent = patch.offline ? "Reconnecting…" : "";
      onPatch(patch);
    });
  }

  // A browser has six connections for a site, so tabs in the background give theirs up.
  document.addEventListener("visibilitychange", () => (document.hidden ? close() : connect()));
  addEventListener("online", () => document.hidden || connect());
  if (!document.hidden) connect();
}
