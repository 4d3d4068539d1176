// Live updates and keys. The page is patched in place, so focus, scroll, typing and open diffs survive an update.

const main = document.querySelector("main");
const stale = document.querySelector("#stale");
const live = document.querySelector("#live");
const LEAST_WAIT_MS = 2000;
// A costly page is asked for less often, so that a tab keeps the database busy a fifth of the time at most.
const REST_PER_WORK = 4;
// An answer that takes longer than this leaves the page too old to be taken for the present.
const OVERDUE_MS = 15000;

const keyOf = (node) => node.dataset?.key ?? (node.id || null);

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // Children are paired by tag and key, and in order where those are equal.
  const identity = (node) => `${node.nodeName} ${keyOf(node)}`;
  const spare = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

let shownAt = new Date();

function doubt(reason) {
  const text = reason && `Not live: this is how things stood at ${shownAt.toLocaleTimeString()}. ${reason}`;
  if (stale.textContent !== text) stale.textContent = text;
  stale.hidden = !reason;
}

async function refresh() {
  let response, page;
  try {
    response = await fetch(location.href);
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return doubt('The server does not answer: start "hubsync ui" again.');
  }
  const fresh = page.querySelector("main");
  if (!fresh || (response.status >= 500 && !main.querySelector("#failure"))) {
    const said = [...page.querySelectorAll("#failure > *")].map((part) => part.textContent.trim());
    return doubt(said.join(" — ") || 'The server failed: see the output of "hubsync ui".');
  }
  const focused = document.activeElement;
  patch(main, fresh);
  // A row that moved has lost the focus.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  document.title = page.title;
  shownAt = new Date();
  doubt("");
}

const isLive = () => live.getAttribute("aria-pressed") === "true";

async function follow() {
  const started = performance.now();
  if (isLive() && !document.hidden) {
    const overdue = setTimeout(doubt, OVERDUE_MS, "The database is slow to answer.");
    await refresh();
    clearTimeout(overdue);
  }
  const rest = Math.min(performance.now() - started, OVERDUE_MS) * REST_PER_WORK;
  setTimeout(follow, Math.max(LEAST_WAIT_MS, stale.hidden ? rest : 0));
}

live.hidden = false;
live.addEventListener("click", () => {
  live.setAttribute("aria-pressed", !isLive());
  live.textContent = isLive() ? "Live" : "Paused";
});
setTimeout(follow, LEAST_WAIT_MS);

// The link in a grid that a key leads to. Rows are found by layout, since tiles wrap with the window.
function neighbour(links, from, key) {
  const at = links.indexOf(from);
  if (key !== "ArrowUp" && key !== "ArrowDown") {
    return links[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: links.length - 1 }[key]];
  }
  const here = from.getBoundingClientRect();
  return (key === "ArrowDown" ? links.slice(at + 1) : links.slice(0, at).reverse()).find((link) => {
    const there = link.getBoundingClientRect();
    return there.left < here.right && here.left < there.right;
  });
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  const grid = event.target.closest("[data-arrows]");
  const next =
    event.key === "/"
      ? document.querySelector("#search")
      : grid && neighbour([...grid.querySelectorAll("a")], event.target, event.key);
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
