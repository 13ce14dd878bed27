// A reader's lists: what is reported of them, their buttons, and the next page.
//
// No button moves anything on the page, so the second click of a double click cannot land on another's.

const BATCH = 50; // The body of a request that may outlive its page is limited to 64 KiB.
const RETRY_MS = 5000;

const cards = document.getElementById("cards");
const more = document.getElementById("more");
const status = document.getElementById("status");

// Reports

class Refused extends Error {}

const reportOf = (event, element) => ({ event, showing: element.dataset.showing });

async function post(reports) {
  const response = await fetch("/portal/events", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ csrf_token: cards.dataset.csrfToken, reports }),
    keepalive: true,
  });
  check(response);
}

function check(response) {
  if (!response.ok) throw response.status < 500 ? new Refused() : new Error(response.statusText);
}

// For what the reader does not wait on. The service counts a repeated report once.
function postInBackground(reports) {
  if (!("traced" in cards.dataset)) return;
  for (let start = 0; start < reports.length; start += BATCH) {
    const batch = reports.slice(start, start + BATCH);
    post(batch).catch((error) => error instanceof Refused || setTimeout(postInBackground, RETRY_MS, batch));
  }
}

// A card is in view once it reaches the window less a tenth at top and bottom, however tall the card is.
const viewport = new IntersectionObserver(
  (changes) => {
    const seen = changes.filter((change) => change.isIntersecting).map((change) => change.target);
    seen.forEach((card) => viewport.unobserve(card));
    postInBackground(seen.map((card) => reportOf("in_view", card)));
  },
  { rootMargin: "-10% 0px" },
);

function received(list, added) {
  const articles = added.filter((card) => card.dataset.showing);
  postInBackground([reportOf("received", list), ...articles.map((card) => reportOf("displayed", card))]);
  articles.forEach((card) => viewport.observe(card));
}

// Messages

let statusTimer;

// What the page itself shows is `unseen`: it is only for screen readers, and must not cover an Undo.
function announce(text, { unseen = false } = {}) {
  status.classList.toggle("unseen", unseen);
  status.textContent = text;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(() => status.replaceChildren(), 5000);
}

function apologise(error) {
  announce(error instanceof Refused ? "This page is out of date. Reload it." : "That did not go through. Try again.");
}

// Buttons

async function press(button, work) {
  if (button.ariaDisabled || button.ariaBusy) return;
  button.ariaBusy = "true";
  await work().catch(apologise);
  button.ariaBusy = null;
}

// A card or a person stays in place, with the outcome and its Undo where the reason was, and all else switched off.
function showOutcome(entry, isDone) {
  entry.classList.toggle("changed", isDone);
  for (const part of entry.querySelectorAll("h2, .actions, .change")) part.inert = isDone;
}

async function change(card, event, message, { undoes } = {}) {
  await post([reportOf(event, card)]);
  showOutcome(card, !undoes);
  card.querySelector(undoes ? `[data-action="${undoes}"]` : ".undo").focus({ preventScroll: true });
  announce(message, { unseen: true });
}

const actions = {
  async save(card, button) {
    await post([reportOf("save", card)]);
    button.classList.add("done");
    button.ariaDisabled = "true";
    button.querySelector("span").textContent = "Saved";
    announce("Saved. It is on your Saved page.");
  },

  dismiss: (card) => change(card, "dismiss", "Dismissed. It will not be suggested again."),
  undismiss: (card) => change(card, "undismiss", "It is no longer dismissed.", { undoes: "dismiss" }),
  remove: (card) => change(card, "remove", "Removed from your saved articles."),
  restore: (card) => change(card, "save", "Saved again.", { undoes: "remove" }),

  // A copied link may be for the reader alone, so only what goes through the share sheet is reported as shared.
  async share(card) {
    const text = card.dataset.share;
    if (!navigator.share) return copy(text);
    try {
      await navigator.share({ text });
    } catch (error) {
      return error.name === "AbortError" || copy(text);
    }
    await post([reportOf("share", card)]);
    announce("Shared. People who follow you may be told.");
  },
};

// To the clipboard or, where the browser does not allow that, in a box to copy from.
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    announce("Copied. Paste it wherever you like.");
  } catch {
    prompt("Copy this to share it:", text);
  }
}

cards.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (button) press(button, () => actions[button.dataset.action](button.closest("article"), button));
});

// Following

async function follow(form, button) {
  check(await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form, button)) }));
  // Someone may be on the page twice: in a notification, and among those to follow.
  for (const each of document.querySelectorAll("[data-person]")) {
    if (each.dataset.person === button.value) showOutcome(each, each.querySelector(".change").name === button.name);
  }
  form.querySelector(button.matches(".undo") ? ".change" : ".undo").focus({ preventScroll: true });
  announce(`You ${button.name === "follow" ? "now" : "no longer"} follow ${button.value}.`, { unseen: true });
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-person]")) return;
  event.preventDefault();
  press(event.submitter, () => follow(event.target, event.submitter));
});

// The next page

async function fetchPage(url) {
  const response = await fetch(url);
  check(response);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function showMore() {
  const link = more.querySelector("a");
  if (!link || more.ariaBusy) return;
  more.ariaBusy = "true";
  postInBackground([reportOf("more", cards)]);
  try {
    append(await fetchPage(link.href));
  } catch (error) {
    apologise(error);
  } finally {
    more.ariaBusy = null;
  }
}

function append(page) {
  const list = page.getElementById("cards");
  const added = [...list.children];
  const hadFocus = more.contains(document.activeElement);
  cards.append(...added);
  cards.dataset.showing = list.dataset.showing;
  more.replaceChildren(...page.getElementById("more").children);
  if (hadFocus) (added[0]?.querySelector("a, button") ?? more).focus();
  received(list, added);
  watchTheEnd();
}

const nearTheEnd = new IntersectionObserver((changes) => changes.at(-1).isIntersecting && showMore(), {
  rootMargin: "600px",
});

// Observing afresh fires again if the end is still near, as it is on a tall screen.
function watchTheEnd() {
  nearTheEnd.disconnect();
  if ("endless" in more.dataset) nearTheEnd.observe(more);
}

more.addEventListener("click", (event) => {
  if (!event.target.closest("a")) return;
  event.preventDefault();
  showMore();
});

received(cards, [...cards.children]);
watchTheEnd();
