// Every page works without this file. It adds the time that is said back, questions before what cannot be undone,
// and live figures. All markup comes from the server's templates.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const TIME_FIELDS = ["at", "repeat", "until", "count", "skip_holidays"];

async function load(url, signal = AbortSignal.timeout(30_000)) {
  const reply = await fetch(url, { headers: { "X-Refresh": "1" }, signal });
  if (reply.redirected) throw new Error("You have been signed out.");
  if (!reply.ok) throw new Error("sendlater cannot answer just now.");
  return new DOMParser().parseFromString(await reply.text(), "text/html").body;
}

const why = (error) => (error.name === "Error" ? error.message : "sendlater cannot be reached.");

function sentence(text, className) {
  return Object.assign(document.createElement("p"), { textContent: text, className });
}

function confirmed(form, button) {
  const dialog = one("#confirm");
  one("#question").textContent = form.dataset.ask;
  one("#consequence").textContent = form.dataset.consequence;
  one("[value=yes]", dialog).textContent = button.firstChild.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => dialog.addEventListener("close", () => answer(dialog.returnValue), { once: true }));
}

function guardSubmits() {
  document.addEventListener("submit", async (event) => {
    const { target: form, submitter: button } = event;
    if (form.method !== "post") return;
    if (one("button[type=submit][aria-busy], button:not([type])[aria-busy]", form)) return event.preventDefault();
    if (form.dataset.ask) {
      event.preventDefault();
      if (!(await confirmed(form, button))) return;
      form.submit();
    }
    (button ?? one(".primary", form))?.setAttribute("aria-busy", "true");
  });
  addEventListener("pageshow", () => all("button[aria-busy]").forEach((each) => each.removeAttribute("aria-busy")));
}

function guardText(text) {
  // The server would refuse the request unread, and so could not give the text back.
  text.addEventListener("input", () => {
    const size = String(new URLSearchParams(new FormData(text.form))).length + 3 * text.value.split("\n").length;
    text.setCustomValidity(size > document.body.dataset.largestBody - 4096 ? "This is too long to send." : "");
  });
  text.form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) text.form.requestSubmit();
  });
}

function sayBack(reading) {
  const form = reading.closest("form");
  let timer, asking;
  async function ask() {
    const named = ([name]) => TIME_FIELDS.includes(name.replace(/^was_/, ""));
    const query = new URLSearchParams([...new FormData(form)].filter(named));
    const { signal } = (asking = new AbortController());
    try {
      const isEmpty = !query.get("at").trim();
      reading.replaceChildren(...(isEmpty ? [] : (await load(`${reading.dataset.source}?${query}`, signal)).children));
    } catch (error) {
      if (signal.aborted) return;
      reading.replaceChildren(sentence(`The time cannot be checked. ${why(error)}`, "reading unread"));
    }
    reading.removeAttribute("aria-busy");
  }
  function askSoon() {
    asking?.abort();
    clearTimeout(timer);
    reading.setAttribute("aria-busy", "true");
    timer = setTimeout(ask, 180);
  }
  form.addEventListener("input", ({ target }) => TIME_FIELDS.includes(target.name) && askSoon());
  for (const chip of all("[data-fills]", form)) {
    chip.parentElement.hidden = false;
    chip.addEventListener("click", () => {
      form.elements[chip.dataset.fills].value = chip.textContent;
      askSoon();
    });
  }
  ask();
}

function renewConversations(field) {
  const [button, select, hint] = ["button", "select", ".hint"].map((selector) => one(selector, field));
  async function renew() {
    button.setAttribute("aria-busy", "true");
    Object.assign(hint, { textContent: "Asking your Station…", className: "hint" });
    try {
      const fresh = await load(`${field.dataset.source}?${new URLSearchParams({ strand: select.value })}`);
      const [chosen, { textContent, className }] = [select.value, one(".hint", fresh)];
      select.replaceChildren(...one("select", fresh).children);
      select.value = chosen;
      Object.assign(hint, { textContent, className });
    } catch (error) {
      Object.assign(hint, { textContent: why(error), className: "hint doubt" });
    }
    button.removeAttribute("aria-busy");
  }
  button.hidden = false;
  button.addEventListener("click", renew);
  if ("old" in field.dataset) renew();
}

// Replaces each part that is marked `data-live`, for as long as the page says how often with `data-every`.
function keepLive() {
  const toggle = one(".live-switch");
  const isOn = () => !document.hidden && toggle?.ariaPressed !== "false";
  const isInUse = () => one("dialog[open], button[aria-busy]");
  function replace(part, fresh) {
    if (!fresh || fresh.isEqualNode(part) || part.contains(getSelection().isCollapsed ? null : getSelection().anchorNode)) return;
    const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
    part.replaceWith(fresh);
    all("a, button, [tabindex]", fresh).find((each) => each.outerHTML === focused)?.focus({ preventScroll: true });
  }
  async function refresh() {
    try {
      const fresh = isOn() && (await load(one("[data-every]").dataset.source));
      if (fresh && !isInUse()) all("[data-live]").forEach((part) => replace(part, one(`#${part.id}`, fresh)));
      if (fresh) one("#stale").replaceChildren();
    } catch (error) {
      const text = `${why(error)} What you see may be out of date.`;
      if (one("#stale").textContent !== text) one("#stale").replaceChildren(sentence(text, "notice warn"));
    }
    wait();
  }
  const wait = () => one("[data-every]") && setTimeout(refresh, 1000 * one("[data-every]").dataset.every);
  if (toggle) {
    toggle.hidden = false;
    toggle.addEventListener("click", () => (toggle.ariaPressed = String(toggle.ariaPressed === "false")));
  }
  wait();
}

function prepareSignIn(form) {
  form.elements.zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  // Anywhere but on one's own machine, a stranger's link could sign one in to the stranger's account.
  function followLink() {
    if (!location.hash.startsWith("#slt_") || location.hostname !== "127.0.0.1") return;
    form.elements.token.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    form.requestSubmit();
  }
  addEventListener("hashchange", followLink);
  followLink();
}

guardSubmits();
keepLive();
all("textarea#text").forEach(guardText);
all("#reading").forEach(sayBack);
all("#conversations").forEach(renewConversations);
all("#sign-in").forEach(prepareSignIn);
