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
    if (form.getAttribute("method") !== "post") return;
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
  const [button, hint] = [one("button", field), one(".hint", field)];
  async function renew() {
    button.setAttribute("aria-busy", "true");
    Object.assign(hint, { textContent: "Asking your Station…", className: "hint" });
    try {
      const fresh = await load(`${field.dataset.source}?${new URLSearchParams({ strand: one("#strand").value })}`);
      const [old, control, { textContent, className }] = [one("#strand"), one("#strand", fresh), one(".hint", fresh)];
      const hadFocus = old === document.activeElement;
      if (!control.isEqualNode(old)) {
        old.replaceWith(Object.assign(control, { value: old.value }));
        if (hadFocus) control.focus();
      }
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

function replaceLive(part, fresh) {
  const selection = getSelection();
  const isInUse = part.matches(":active") || (!selection.isCollapsed && part.contains(selection.anchorNode));
  if (isInUse || fresh.isEqualNode(part)) return;
  const stops = (within) => all("a, button", within);
  const focused = part.contains(document.activeElement) && document.activeElement;
  const nameOf = (stop) => stop.getAttribute("href") ?? stop.textContent;
  part.replaceWith(fresh);
  if (focused) stops(fresh).find((stop) => nameOf(stop) === nameOf(focused))?.focus({ preventScroll: true });
}

// Fetches a part's `data-source` for as long as it has `data-every`, and replaces the live parts that come with it.
function keepLive({ id, dataset }) {
  const isOn = () => !document.hidden && one(".live-switch")?.ariaPressed !== "false";
  async function refresh() {
    try {
      if (isOn() || "unloaded" in one(`#${id}`).dataset) {
        const fresh = await load(dataset.source);
        const parts = all("[data-live]", fresh).filter((part) => !("unloaded" in part.dataset));
        if (!one("dialog[open], button[aria-busy]")) parts.forEach((part) => replaceLive(one(`#${part.id}`), part));
        one("#stale").replaceChildren();
      }
    } catch (error) {
      const text = `${why(error)} What you see may be out of date.`;
      if (one("#stale").textContent !== text) one("#stale").replaceChildren(sentence(text, "notice warn"));
    }
    wait();
  }
  function wait() {
    const { every } = one(`#${id}`).dataset;
    if (every) setTimeout(refresh, 1000 * every);
  }
  "unloaded" in dataset ? refresh() : wait();
}

function offerLiveSwitch(button) {
  button.hidden = false;
  button.addEventListener("click", () => (button.ariaPressed = String(button.ariaPressed === "false")));
}

function offerTickAll(box) {
  const rows = all("[name=pk]");
  box.hidden = false;
  box.form.addEventListener("change", ({ target }) => {
    if (target === box) rows.forEach((row) => (row.checked = box.checked));
    const ticked = rows.filter((row) => row.checked).length;
    Object.assign(box, { checked: ticked === rows.length, indeterminate: ticked > 0 && ticked < rows.length });
    one("[value=ticked]").textContent = ticked ? `the ${ticked} ticked` : "those ticked";
  });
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
all("[data-every]").forEach(keepLive);
all(".live-switch").forEach(offerLiveSwitch);
all("#tick-all").forEach(offerTickAll);
all("textarea#text").forEach(guardText);
all("#reading").forEach(sayBack);
all("#conversations").forEach(renewConversations);
all("#sign-in").forEach(prepareSignIn);
