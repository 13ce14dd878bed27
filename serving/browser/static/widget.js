// Suggestry's <suggestry-list>. Items' text goes into the page as text alone, and their URLs only if they are http(s).
(() => {
  "use strict";
  if (customElements.get("suggestry-list")) return;

  const script = document.currentScript;
  const key = new URL(script.src).searchParams.get("key") ?? script.dataset.key;
  const page = document.documentElement;
  const VISITOR = "suggestry-visitor";
  const MEMBER = "suggestry-member";
  const PENDING = "pending";
  const PATIENCE_MS = 10_000;
  const TOKEN_PATIENCE_MS = 5000;
  const IN_VIEW_MS = 1000;
  const SHORTEST_READ_SECONDS = 5;
  const LONG_STAY_SECONDS = 60;
  const MOST_LISTS = 12;
  const MOST_EVENTS = 50;
  const MOST_PLACEHOLDERS = 20;
  const HEADINGS = {
    "for-you": "For you",
    "read-next": "Read next",
    related: "Related",
    trending: "Trending",
    popular: "Most read",
    latest: "Latest",
  };

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host { display: block; margin-bottom: 1.5em; }
    :host([hidden]), :host([state=empty]) { display: none; }
    section { container-type: inline-size; display: flex; flex-direction: column;
      --rule: color-mix(in srgb, currentColor 16%, transparent); --tint: color-mix(in srgb, currentColor 5%, transparent); }
    .heading, .title, .item::before { font-family: var(--suggestry-title-font, inherit); }
    .heading { margin: 0 0 .9em; padding-top: .6em; border-top: 2px solid; font-size: 1.15em; font-weight: bold; line-height: 1.2; }
    .list { display: grid; flex: auto; margin: 0; padding: 0; list-style: none; }
    .item { position: relative; display: flex; gap: 1em; align-items: start; min-width: 0; padding: .85em 0; }
    .item + .item { border-top: 1px solid var(--rule); }
    .item:first-child { padding-top: 0; }
    .text { display: flex; flex: 1; flex-direction: column; gap: .3em; min-width: 0; overflow-wrap: anywhere; }
    .image { flex: none; order: 1; width: 6em; aspect-ratio: 4 / 3; object-fit: cover; background: var(--rule);
      border-radius: var(--suggestry-radius, 4px); }
    .title { color: inherit; font-weight: 600; line-height: 1.28; text-decoration: none; outline: none; }
    .title::after { content: ""; position: absolute; inset: 0; }
    .title:hover { text-decoration: underline; text-decoration-thickness: 1px; text-underline-offset: .15em; }
    .title:focus-visible::after { outline: 2px solid; outline-offset: 3px; border-radius: 2px; }
    .category, .item::before { color: var(--suggestry-accent, inherit); }
    .category { order: -1; font-size: .72em; font-weight: 600; letter-spacing: .05em; text-transform: uppercase; }
    .details { font-size: .8em; color: color-mix(in srgb, currentColor 75%, transparent); }
    .numbered .item { counter-increment: rank; }
    .numbered .item::before { content: counter(rank) / ""; min-width: .7em; font-size: 1.7em; line-height: 1; }
    .placeholder { -webkit-text-fill-color: transparent; pointer-events: none; }
    .placeholder .image, .placeholder span::before { background: var(--tint); }
    .placeholder span::before { content: "A short line"; }
    .placeholder .title::before { content: "A headline that is about as long as most, and wraps as they do"; }
    @container (min-width: 34em) {
      .cards { grid-template-columns: repeat(auto-fit, minmax(var(--suggestry-card-width, 10em), 1fr)); gap: 1.8em 1.4em; }
      .cards .item { flex-direction: column; align-items: stretch; gap: .7em; max-width: 26em; padding: 0; border: 0; }
      .cards .image { order: 0; width: 100%; aspect-ratio: 3 / 2; }
      .cards:not(:has(.image)) { align-content: start; }
      .cards .item:not(:has(.image)) { padding: 1em; background: var(--tint); border-radius: var(--suggestry-radius, 4px); }
    }`);

  const warn = (error, ...elements) => console.warn("Suggestry:", error.message, ...elements);

  async function post(route, body, options) {
    const response = await fetch(new URL(`v1/${route}`, script.src), {
      method: "POST",
      headers: { Authorization: `Bearer ${key}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      credentials: "omit",
      referrerPolicy: "strict-origin",
      ...options,
    });
    const answer = await response.json();
    if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
    return answer;
  }

  // Consent, and who the reader is. The visitor's token or the member's tag is all that is ever stored.

  const refuses = () => navigator.globalPrivacyControl || page.dataset.suggestryConsent === "denied";
  const isPending = () => page.dataset.suggestryMember === PENDING;
  const consents = () => !refuses() && page.dataset.suggestryConsent === "granted" && !isPending() && !isOutOfDate();
  const readerNow = () => (consents() ? `member:${page.dataset.suggestryMember ?? ""}` : "nobody");

  let reader; // The `readerNow` for whom the lists were loaded.
  let remembered; // The service's answer from which this page last stored its reader.

  function withStorage(use) {
    try {
      return use(localStorage);
    } catch {
      return null; // The browser forbids storage, so each page has a new visitor.
    }
  }

  // Without an answer, it deletes what is stored.
  function remember(answer) {
    remembered = withStorage((stored) => {
      for (const [name, value] of [[MEMBER, answer?.member_tag], [VISITOR, answer?.visitor_token]]) {
        value ? stored.setItem(name, value) : stored.removeItem(name);
      }
      return answer;
    });
  }

  // Whether another page has since withdrawn consent or signed this page's member out. An open tab, or a page that
  // Back restores, still has its old attributes, so only the storage can tell.
  function isOutOfDate() {
    if (!remembered) return false;
    const [visitor, member] = [VISITOR, MEMBER].map((name) => withStorage((stored) => stored.getItem(name)));
    return remembered.member_tag ? member !== remembered.member_tag : !visitor && !member;
  }

  let tokenTimer;
  let isTokenLate = false;

  // Whether the lists should wait, because the page has said that a member's token is coming.
  function awaitsToken() {
    if (!isPending() || refuses() || isTokenLate) return false;
    tokenTimer ??= setTimeout(() => {
      isTokenLate = true;
      if (isPending()) warn(new Error("The member's token is still pending, so the lists follow from the page alone."));
      update();
    }, TOKEN_PATIENCE_MS);
    return true;
  }

  function onAttributes(changes) {
    for (const { attributeName, oldValue } of changes) {
      if (attributeName === "data-suggestry-item") continue;
      if (isOutOfDate()) reader = remembered = undefined; // The site has said afresh who the reader is.
      const isWithdrawn = oldValue === "granted" && page.dataset.suggestryConsent !== "granted";
      const wasMember = attributeName === "data-suggestry-member" && oldValue && oldValue !== PENDING;
      if (isWithdrawn || (wasMember && !page.dataset.suggestryMember)) remember(null);
    }
    update();
  }

  // Feedback

  const unsent = [];
  let sending;

  function report(event, token) {
    if (!token || !consents() || reader !== readerNow()) return;
    unsent.push({ event, token });
    if (event === "click" || event === "convert") send();
    else sending ??= setTimeout(send, 500);
  }

  function send() {
    sending = clearTimeout(sending);
    if (!consents()) unsent.length = 0;
    while (unsent.length) {
      post("feedback", { events: unsent.splice(-MOST_EVENTS) }, { keepalive: true })
        .then(({ crawlers }) => crawlers && warn(new Error("This browser passes for a crawler, so it is not counted.")))
        .catch(warn);
    }
  }

  const watched = new WeakMap();
  // A card in a hidden element has no size, and is not reported as displayed until it gets one.
  const sizes = new ResizeObserver((changes) => {
    for (const { target, contentRect } of changes) {
      if (!contentRect.height) continue;
      sizes.unobserve(target);
      report("displayed", watched.get(target).token);
    }
  });
  const viewport = new IntersectionObserver(
    (changes) => {
      for (const { target, intersectionRatio } of changes) {
        const card = watched.get(target);
        clearTimeout(card.timer);
        if (intersectionRatio < 0.5) continue;
        card.timer = setTimeout(() => {
          viewport.unobserve(target);
          if (target.isConnected) report("in_view", card.token);
        }, IN_VIEW_MS);
      }
    },
    { threshold: 0.5 },
  );

  // Goals

  let tokens; // The service's latest answer, which has the page's tokens.
  let readingTimer;
  let hasConverted = false; // Until that has been reported.

  function articleElement() {
    const [longest] = [...document.querySelectorAll("article")].sort((a, b) => b.offsetHeight - a.offsetHeight);
    return document.querySelector("[data-suggestry-article]") ?? longest ?? document.querySelector("main") ?? document.body;
  }

  // Reports one finish, when the reader has come to the article's end or has stayed long. A hidden tab's time is no stay.
  function watchReading() {
    let seconds = 0;
    let hasSeenEnd = false;
    readingTimer = setInterval(() => {
      if (document.hidden) return;
      seconds += 1;
      hasSeenEnd ||= Math.floor(articleElement().getBoundingClientRect().bottom) <= innerHeight;
      if (seconds < (hasSeenEnd ? SHORTEST_READ_SECONDS : LONG_STAY_SECONDS) || !tokens) return;
      clearInterval(readingTimer);
      report("finish", tokens.view_token);
    }, 1000);
  }

  // A conversion waits for consent and for the service's answer, either of which may come after the call.
  function reportConversion() {
    if (!hasConverted || !tokens || reader !== readerNow()) return;
    hasConverted = false;
    report("convert", tokens.convert_token);
  }

  window.suggestry = {
    convert() {
      hasConverted = true;
      reportConversion();
    },
  };

  // Drawing

  function element(tag, part, properties, ...children) {
    const made = Object.assign(document.createElement(tag), { className: part, part }, properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  function webUrl(text) {
    const { protocol, href } = element("a", "", { href: text });
    return text && /^https?:$/.test(protocol) ? href : null;
  }

  function dayOf(published) {
    const date = new Date(published);
    // A date with no time arrives as midnight in UTC, and is the same day for every reader.
    const timeZone = date.toISOString().endsWith("T00:00:00.000Z") ? "UTC" : undefined;
    const isThisYear = (timeZone ? date.getUTCFullYear() : date.getFullYear()) === new Date().getFullYear();
    const options = { day: "numeric", month: "short", year: isThisYear ? undefined : "numeric", timeZone };
    try {
      return date.toLocaleDateString(page.lang || undefined, options);
    } catch {
      return date.toLocaleDateString(undefined, options); // The page's `lang` is malformed.
    }
  }

  function cardOf({ resource: item, token }, hasPicture) {
    const link = element("a", "title", { href: webUrl(item.url), lang: item.language ?? "", dir: "auto" }, item.title);
    link.addEventListener("click", () => report("click", token));
    link.addEventListener("auxclick", ({ button }) => button === 1 && report("click", token));
    const details = [item.authors?.[0], item.published && dayOf(item.published)].filter(Boolean).join(" · ");
    const picture = hasPicture && webUrl(item.image);
    const card = element(
      "li",
      "item",
      {},
      picture && element("img", "image", { alt: "", loading: "lazy", src: picture, onerror: ({ target }) => target.remove() }),
      element(
        "div",
        "text",
        {},
        link,
        item.categories?.[0] && element("span", "category", {}, item.categories[0]),
        details && element("span", "details", {}, details),
      ),
    );
    watched.set(card, { token });
    sizes.observe(card);
    viewport.observe(card);
    return card;
  }

  // A blank of the size of a usual card. It has a card's parts, so that the page's styles size both alike.
  function placeholderCard(hasPicture) {
    const lines = ["title", "category", "details"].map((part) => element("span", part));
    return element("div", "item", {}, hasPicture && element("div", "image"), element("div", "text", {}, ...lines));
  }

  // Loading

  const lists = new Set();
  let loading = Promise.resolve();
  let viewed, updating;
  let listsPerRequest = MOST_LISTS;

  const isHidden = (list) => list.checkVisibility?.({ visibilityProperty: true }) === false;
  const inPageOrder = (a, b) => (a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1);

  // One request at a time, so that a first visit makes one visitor.
  function update() {
    if (refuses()) remember(null);
    if (document.readyState === "loading" || document.prerendering || awaitsToken()) return;
    updating ??= setTimeout(() => {
      updating = undefined;
      loading = loading.then(load).catch(warn);
    });
  }

  async function load() {
    const item = page.dataset.suggestryItem ?? document.querySelector("link[rel~=canonical]")?.href ?? location.href;
    if (reader !== readerNow()) {
      lists.forEach((list) => (list.loadedFor = null));
      tokens = null;
    }
    if (viewed !== item) clearInterval(readingTimer);
    reader = readerNow();
    const inOrder = [...lists].sort((a, b) => isHidden(a) - isHidden(b) || inPageOrder(a, b));
    const waiting = inOrder.filter((list) => list.loadedFor !== item);
    const due = waiting.slice(0, listsPerRequest);
    if (!due.length && ((tokens && viewed === item) || !consents())) return;
    const exclude = inOrder.filter((list) => !waiting.includes(list)).flatMap((list) => list.itemIds);
    let answer;
    try {
      answer = await fetchLists({ lists: due.map((list) => list.request), item_id: item, exclude });
    } catch (error) {
      // One element's bad attribute refuses a whole request. Asked for one at a time, the other lists still load.
      if (due.length > 1 && [400, 403].includes(error.status)) {
        listsPerRequest = 1;
        return update();
      }
      warn(error, ...due);
    }
    if (reader !== readerNow()) return;
    if (answer && consents()) {
      remember((tokens = answer));
      if (viewed !== item && answer.view_token) {
        report("view", answer.view_token);
        watchReading();
      }
      viewed = item;
      reportConversion();
    }
    due.forEach((list, place) => list.show(answer?.lists[place].recommendations ?? [], item));
    const empty = answer ? due.filter((list) => !list.itemIds.length) : [];
    if (empty.length) console.info("Suggestry: No article that has a `title` and a `url` fits this list.", ...empty);
    if (due.length === listsPerRequest || (due.length && !answer)) update();
  }

  async function fetchLists(request, member = page.dataset.suggestryMember) {
    const who = consents() && { consent: true, visitor_token: withStorage((stored) => stored.getItem(VISITOR)), member_token: member };
    try {
      return await post("lists", { ...request, ...who }, { signal: AbortSignal.timeout(PATIENCE_MS) });
    } catch (error) {
      if (error.status !== 403 || !who.member_token) throw error;
      warn(error);
      return fetchLists(request, null);
    }
  }

  class SuggestryList extends HTMLElement {
    static observedAttributes = ["list", "limit", "client", "category", "language", "max-age-days", "window"];
    #root = this.attachShadow({ mode: "open" });
    itemIds = [];
    loadedFor = null;

    connectedCallback() {
      this.#root.adoptedStyleSheets = [styles];
      if (this.loadedFor === null) this.#reserveRoom();
      lists.add(this);
      update();
    }

    disconnectedCallback() {
      lists.delete(this);
    }

    attributeChangedCallback(_, before, after) {
      if (before === after) return;
      this.loadedFor = null;
      if (lists.has(this)) this.#reserveRoom();
      update();
    }

    // An attribute that is no number goes as text, so that the service says what is wrong with it.
    get request() {
      const text = (name) => this.getAttribute(name)?.trim() || undefined;
      const number = (name) => (Number.isFinite(Number(text(name))) ? Number(text(name)) : text(name));
      const all = (name) => text(name)?.split(",").map((each) => each.trim()).filter(Boolean);
      const list = text("list") ?? "for-you";
      return {
        list,
        limit: number("limit") ?? 4,
        client: text("client") ?? list,
        category: all("category"),
        language: all("language"),
        max_age_days: number("max-age-days") || undefined,
        window: text("window"),
      };
    }

    get #layout() {
      return this.getAttribute("layout") ?? "cards";
    }

    get #heading() {
      return this.getAttribute("heading") ?? HEADINGS[this.request.list];
    }

    #reserveRoom() {
      const length = Math.min(this.request.limit, MOST_PLACEHOLDERS);
      const cards = Array.from({ length }, () => placeholderCard(this.#layout !== "numbered"));
      const heading = this.#heading && element("div", "heading", {}, this.#heading);
      const list = element("div", "list", { className: `list ${this.#layout}` }, ...cards);
      this.#draw(element("section", "section", { className: "placeholder", ariaHidden: "true" }, heading, list));
      this.removeAttribute("state");
    }

    show(entries, pageItem) {
      const shown = entries.filter(({ resource }) => resource.title && webUrl(resource.url));
      const cards = shown.map((entry) => cardOf(entry, this.#layout !== "numbered"));
      const heading = this.#heading && element("h2", "heading", {}, this.#heading);
      // Safari takes the role from a list that has no markers.
      const list = element("ol", "list", { className: `list ${this.#layout}`, role: "list" }, ...cards);
      const section = element("section", "section", { ariaLabel: this.#heading || HEADINGS[this.request.list] }, heading, list);
      // A list that is on the screen keeps the room that it has, so that the text below it does not jump up.
      const { top, bottom, height } = this.#root.firstChild.getBoundingClientRect();
      if (bottom > 0 && top < innerHeight) Object.assign(section.style, { minHeight: `${height}px`, boxSizing: "border-box" });
      this.#draw(section);
      this.itemIds = shown.map(({ resource }) => resource.id);
      this.loadedFor = pageItem;
      this.setAttribute("state", shown.length ? "ready" : "empty");
    }

    #draw(section) {
      for (const card of this.#root.querySelectorAll("li")) [sizes, viewport].forEach((each) => each.unobserve(card));
      this.#root.replaceChildren(section);
    }
  }

  customElements.define("suggestry-list", SuggestryList);
  new MutationObserver(onAttributes).observe(page, {
    attributeOldValue: true,
    attributeFilter: ["data-suggestry-consent", "data-suggestry-member", "data-suggestry-item"],
  });
  document.addEventListener("readystatechange", update);
  document.addEventListener("prerenderingchange", update);
  document.addEventListener("visibilitychange", send);
  addEventListener("pageshow", () => isOutOfDate() && update());
  update();
})();
