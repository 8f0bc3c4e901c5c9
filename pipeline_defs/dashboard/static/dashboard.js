// Keyboard shortcuts and live updates. Every page and form also works without this script.

const SCROLL_KEY = "pricetrail-scroll";
const BUSY_POLL_MS = 1500;
const IDLE_POLL_MS = 10000;

// A form's answer reloads the page, which would lose the reader's place in a long table.
function keepScrollAcrossForms() {
  const [address, top] = JSON.parse(sessionStorage.getItem(SCROLL_KEY) ?? "[]");
  sessionStorage.removeItem(SCROLL_KEY);
  if (address === location.href) scrollTo(0, top);
  addEventListener("submit", (event) => {
    if (event.target.method === "post") {
      sessionStorage.setItem(SCROLL_KEY, JSON.stringify([location.href, scrollY]));
    }
  });
}

function focusSearchOnSlash() {
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key === "/" && search && !event.target.matches("input, select, textarea")) {
      event.preventDefault();
      search.focus();
    }
  });
}

// Not while typing, and not on a key that is held down: that would accept readings unseen.
function pressOnShortcut() {
  addEventListener("keydown", (event) => {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, select, textarea")) return;
    document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)?.click();
  });
}

// A page's text starts with its menus.
function scrollTextsToFirstAmount() {
  for (const text of document.querySelectorAll(".page-text")) {
    text.scrollTop = (text.querySelector("mark")?.offsetTop ?? 0) - text.clientHeight / 3;
  }
}

function showPanel(panel, html) {
  const focused = panel.contains(document.activeElement) ? document.activeElement.id : "";
  panel.innerHTML = html;
  if (focused) document.getElementById(focused)?.focus();
}

async function followScheduler(panel) {
  const lost = document.getElementById("connection-lost");
  let shown = "";
  for (;;) {
    const wasBusy = panel.querySelector("progress") !== null;
    await new Promise((wake) => setTimeout(wake, wasBusy ? BUSY_POLL_MS : IDLE_POLL_MS));
    if (document.hidden) continue;
    const response = await fetch(panel.dataset.source).catch(() => null);
    // A stale panel would still show a next check that may not happen.
    panel.hidden = !response?.ok;
    lost.hidden = !panel.hidden;
    if (panel.hidden) continue;
    const html = await response.text();
    if (html !== shown) showPanel(panel, (shown = html));
    // The round has ended, so the rest of the page is out of date.
    if (wasBusy && !panel.querySelector("progress")) location.reload();
  }
}

// While checks are queued, which may last a day, polls the page. When `data-pending` changes, it
// replaces the element that `data-updates` selects, so that a search being typed is kept.
async function followChecks() {
  const pending = (root) => root.querySelector("[data-pending]")?.dataset.pending;
  const part = document.querySelector("[data-updates]")?.dataset.updates;
  for (let wait = BUSY_POLL_MS; pending(document); wait = Math.min(wait + 100, IDLE_POLL_MS)) {
    await new Promise((wake) => setTimeout(wake, wait));
    const response = document.hidden ? null : await fetch(location.href).catch(() => null);
    const html = response?.ok && (await response.text().catch(() => null));
    if (!html) continue;
    const fresh = new DOMParser().parseFromString(html, "text/html");
    if (pending(fresh) === pending(document)) continue;
    // A filtered list may have lost its last row, and with it its table.
    const selector = fresh.querySelector(part) ? part : "main";
    document.querySelector(selector).replaceWith(fresh.querySelector(selector));
  }
}

keepScrollAcrossForms();
followChecks();
focusSearchOnSlash();
pressOnShortcut();
scrollTextsToFirstAmount();
const panel = document.getElementById("scheduler");
if (panel) followScheduler(panel);
