// Suggestry's <suggestry-list>. Items' text goes into the page as text alone, and their URLs only if they are http(s).
(() => {
  "use strict";
  if (customElements.get("suggestry-list")) return;

  const script = document.currentScript;
  const page = document.documentElement;
  const VISITOR = "suggestry-visitor";
  const MEMBER = "suggestry-member";
  const PATIENCE_MS = 10_000;
  const IN_VIEW_MS = 1000;
  const SHORTEST_READ_SECONDS = 5;
  const LONG_STAY_SECONDS = 60;
  const MOST_LISTS = 12;
  const MOST_EVENTS = 50;
  const HEADINGS = { "for-you": "For you", "read-next": "Read next", trending: "Trending", popular: "Most read", latest: "Latest" };

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host { display: block; }
    :host([hidden]), :host(:not([state=ready])) { display: none; }
    section { container-type: inline-size; --rule: color-mix(in srgb, currentColor 16%, transparent); }
    h2, .title, li::before { font-family: var(--suggestry-title-font, inherit); }
    h2 { margin: 0 0 .9em; padding-top: .6em; border-top: 2px solid; font-size: 1.15em; line-height: 1.2; }
    ol { display: grid; margin: 0; padding: 0; list-style: none; }
    li { position: relative; display: flex; gap: 1em; align-items: start; min-width: 0; padding: .85em 0; }
    li + li { border-top: 1px solid var(--rule); }
    li:first-child { padding-top: 0; }
    .text { display: flex; flex: 1; flex-direction: column; gap: .3em; min-width: 0; overflow-wrap: anywhere; }
    img { flex: none; order: 1; width: 6em; aspect-ratio: 4 / 3; object-fit: cover; background: var(--rule);
      border-radius: var(--suggestry-radius, 4px); }
    .title { color: inherit; font-weight: 600; line-height: 1.28; text-decoration: none; outline: none; }
    .title::after { content: ""; position: absolute; inset: 0; }
    .title:hover { text-decoration: underline; text-decoration-thickness: 1px; text-underline-offset: .15em; }
    .title:focus-visible::after { outline: 2px solid; outline-offset: 3px; border-radius: 2px; }
    .category, li::before { color: var(--suggestry-accent, inherit); }
    .category { order: -1; font-size: .72em; font-weight: 600; letter-spacing: .05em; text-transform: uppercase; }
    .details { font-size: .8em; color: color-mix(in srgb, currentColor 75%, transparent); }
    .numbered li { counter-increment: rank; }
    .numbered li::before { content: counter(rank) / ""; min-width: .7em; font-size: 1.7em; line-height: 1; }
    @container (min-width: 34em) {
      .cards { grid-template-columns: repeat(auto-fit, minmax(var(--suggestry-card-width, 10em), 1fr)); gap: 1.8em 1.4em; }
      .cards li { flex-direction: column; align-items: stretch; gap: .7em; max-width: 26em; padding: 0; border: 0; }
      .cards img { order: 0; width: 100%; aspect-ratio: 3 / 2; }
    }`);

  const warn = (error) => console.warn("Suggestry:", error.message);

  async function post(route, body, options) {
    const response = await fetch(new URL(`v1/${route}`, script.src), {
      method: "POST",
      headers: { Authorization: `Bearer ${script.dataset.key}`, "Content-Type": "application/json" },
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
  const consents = () => !refuses() && page.dataset.suggestryConsent === "granted" && !isOutOfDate();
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
      for (const [key, value] of [[MEMBER, answer?.member_tag], [VISITOR, answer?.visitor_token]]) {
        value ? stored.setItem(key, value) : stored.removeItem(key);
      }
      return answer;
    });
  }

  // Whether another page has since withdrawn consent or signed this page's member out. An open tab, or a page that
  // Back restores, still has its old attributes, so only the storage can tell.
  function isOutOfDate() {
    if (!remembered) return false;
    const [visitor, member] = [VISITOR, MEMBER].map((key) => withStorage((stored) => stored.getItem(key)));
    return remembered.member_tag ? member !== remembered.member_tag : !visitor && !member;
  }

  function onAttributes(changes) {
    for (const { attributeName, oldValue } of changes) {
      if (attributeName === "data-suggestry-item") continue;
      if (isOutOfDate()) reader = remembered = undefined; // The site has said afresh who the reader is.
      const isWithdrawn = oldValue === "granted" && page.dataset.suggestryConsent !== "granted";
      const isSignedOut = attributeName === "data-suggestry-member" && oldValue && !page.dataset.suggestryMember;
      if (isWithdrawn || isSignedOut) remember(null);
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
    const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const options = { day: "numeric", month: "short", year };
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
    viewport.observe(card);
    report("displayed", token);
    return card;
  }

  // Loading

  const lists = new Set();
  let loading = Promise.resolve();
  let viewed, updating;

  // One request at a time, so that a first visit makes one visitor.
  function update() {
    if (refuses()) remember(null);
    if (document.readyState === "loading" || document.prerendering) return;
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
    const inOrder = [...lists].sort((a, b) => (a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1));
    const due = inOrder.filter((list) => list.loadedFor !== item).slice(0, MOST_LISTS);
    if (!due.length && ((tokens && viewed === item) || !consents())) return;
    const exclude = inOrder.filter((list) => !due.includes(list)).flatMap((list) => list.itemIds);
    let answer;
    try {
      answer = await fetchLists({ lists: due.map((list) => list.request), item_id: item, exclude });
    } catch (error) {
      warn(error);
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
    if (due.length === MOST_LISTS) update();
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
    static observedAttributes = ["list", "limit", "client", "category", "language", "max-age-days"];
    #root = this.attachShadow({ mode: "open" });
    itemIds = [];
    loadedFor = null;

    connectedCallback() {
      this.#root.adoptedStyleSheets = [styles];
      lists.add(this);
      update();
    }

    disconnectedCallback() {
      lists.delete(this);
    }

    attributeChangedCallback() {
      this.loadedFor = null;
      update();
    }

    get request() {
      const all = (name) => this.getAttribute(name)?.split(",").map((each) => each.trim()).filter(Boolean);
      const list = this.getAttribute("list") ?? "for-you";
      return {
        list,
        limit: Number(this.getAttribute("limit") ?? 4),
        client: this.getAttribute("client") ?? list,
        category: all("category"),
        language: all("language"),
        max_age_days: Number(this.getAttribute("max-age-days")) || null,
      };
    }

    show(entries, pageItem) {
      const shown = entries.filter(({ resource }) => resource.title && webUrl(resource.url));
      if (shown.length < entries.length) warn(new Error("Items that have no `title` or no `url` are left out."));
      const layout = this.getAttribute("layout") ?? "cards";
      const name = HEADINGS[this.request.list];
      const heading = this.getAttribute("heading") ?? name;
      const cards = shown.map((entry) => cardOf(entry, layout !== "numbered"));
      // Safari takes the role from a list that has no markers.
      const list = element("ol", "list", { className: layout, role: "list" }, ...cards);
      this.#root.querySelectorAll("li").forEach((card) => viewport.unobserve(card));
      this.#root.replaceChildren(
        element("section", "section", { ariaLabel: heading || name }, heading && element("h2", "heading", {}, heading), list),
      );
      this.itemIds = shown.map(({ resource }) => resource.id);
      this.loadedFor = pageItem;
      this.setAttribute("state", shown.length ? "ready" : "empty");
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
