// The portal's and the newsfeed's cards: what is reported of them, their buttons, and the next page.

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
  if ("readOnly" in cards.dataset) return;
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
  postInBackground([reportOf("received", list), ...added.map((card) => reportOf("displayed", card))]);
  added.forEach((card) => viewport.observe(card));
}

// Messages

let statusTimer;

function announce(text) {
  status.textContent = text;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(() => status.replaceChildren(), 5000);
}

function apologise(error) {
  announce(error instanceof Refused ? "This page is out of date. Reload it." : "That did not go through. Try again.");
}

// Buttons

const actions = {
  async save(card, button) {
    await post([reportOf("save", card)]);
    button.classList.add("done");
    button.ariaDisabled = "true";
    button.querySelector("span").textContent = "Saved";
    announce("Saved.");
  },

  async dismiss(card) {
    await post([reportOf("dismiss", card)]);
    const next = card.nextElementSibling ?? card.previousElementSibling;
    (next?.querySelector("a") ?? more).focus({ preventScroll: true });
    card.remove();
    announce("Dismissed. It will not be suggested again.");
  },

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
  if (button && !button.ariaDisabled) actions[button.dataset.action](button.closest("article"), button).catch(apologise);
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
  if (hadFocus) (added[0]?.querySelector("a") ?? more).focus();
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
