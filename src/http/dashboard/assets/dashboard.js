// Keeps an open page current. The server renders everything; this only fetches it again.

const PAUSE_MS = 1000;
const RETRY_MS = 3000;

/** The relay's clock less this machine's, which may be wrong. */
let clockOffset = Number(document.body.dataset.now) - Date.now();
let lastEvent = document.body.dataset.event;

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function countDown() {
  /** @param {number} number */
  const padded = (number) => String(Math.floor(number)).padStart(2, "0");
  for (const timer of document.querySelectorAll("[data-until]")) {
    const until = Number(timer.getAttribute("data-until"));
    const left = Math.max(0, (until - Date.now() - clockOffset) / 1000);
    const parts = [left / 3600, (left / 60) % 60, left % 60].slice(left < 3600 ? 1 : 0);
    timer.textContent = parts.map(padded).join(":").replace(/^0/, "");
  }
}

/**
 * Makes `shown` like `fresh` in place, so that focus, selection and open details stay.
 * @param {Element} shown
 * @param {Element} fresh
 */
function update(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  /** @param {Node} node */
  const kindOf = (node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;
  const unused = [...shown.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const index = unused.findIndex((old) => kindOf(old) === kindOf(child));
    if (index < 0) return child;
    const [old] = unused.splice(index, 1);
    if (old instanceof Element && child instanceof Element) update(old, child);
    else if (old.nodeValue !== child.nodeValue) old.nodeValue = child.nodeValue;
    return old;
  });
  unused.forEach((old) => old.remove());
  let next = shown.firstChild;
  for (const child of children) {
    // Moving an element would take its focus away, so it is the white space that moves.
    while (child instanceof Element && child.parentNode === shown && next instanceof Text) {
      next = next.nextSibling;
    }
    if (child === next) next = child.nextSibling;
    else shown.insertBefore(child, next);
  }
}

function offerReload() {
  const region = document.getElementById("changed");
  if (!region || region.hasChildNodes()) return;
  const address = Object.assign(new URL(location.href), { hash: "" });
  address.searchParams.delete("done");
  const link = Object.assign(document.createElement("a"), { href: address.href });
  link.append("This page has changed. Show it as it is now");
  region.append(link);
}

async function refresh() {
  const answer = await fetch(location.href, { headers: { accept: "text/html" } });
  if (answer.status === 401) location.reload();
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  clockOffset = Number(page.body.dataset.now) - Date.now();
  lastEvent = page.body.dataset.event;
  document.title = page.title;
  for (const shown of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(shown.id);
    if (!fresh) continue;
    // A button must not come to mean something else while the pointer is on its way to it.
    const isOther = fresh.getAttribute("data-version") !== shown.getAttribute("data-version");
    if (isOther && shown.querySelector("button")) offerReload();
    else update(shown, fresh);
  }
  countDown();
}

/** @param {HTMLElement} toggle */
function follow(toggle) {
  let isStopped = false;
  let run = new AbortController();
  /** @param {"Live" | "Stopped" | "Offline"} state */
  const show = (state) => (toggle.textContent = toggle.dataset.state = state);

  /** @param {boolean} isCurrent */
  async function restart(isCurrent) {
    run.abort();
    const { signal } = (run = new AbortController());
    show(isStopped ? "Stopped" : "Live");
    // A browser opens few connections to one host, so a hidden tab gives its own up.
    while (!isStopped && !document.hidden && !signal.aborted) {
      try {
        if (isCurrent) await fetch(`changes?after=${lastEvent}`, { signal });
        await refresh();
        isCurrent = true;
        if (!signal.aborted) show("Live");
      } catch {
        isCurrent = false;
        if (!signal.aborted) show("Offline");
      }
      await sleep(isCurrent ? PAUSE_MS : RETRY_MS);
    }
  }

  toggle.hidden = false;
  toggle.addEventListener("click", () => {
    isStopped = !isStopped;
    restart(false);
  });
  document.addEventListener("visibilitychange", () => restart(false));
  restart(true);
  setInterval(countDown, 1000);
}

/** A secret that only this origin can read. The relay ties the session to it. */
function browserKey() {
  const key = localStorage.getItem("key") ?? crypto.getRandomValues(new Uint32Array(8)).join("-");
  localStorage.setItem("key", key);
  return key;
}

document.addEventListener("formdata", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.method === "post") {
    /** @type {FormDataEvent} */ (event).formData.set("browser_key", browserKey());
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLInputElement && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

const toggle = document.getElementById("live");
if (toggle && document.querySelector("main [data-live]")) follow(toggle);
