// The server draws the page. This fetches it again, and changes only what differs, so that
// scroll, focus, selection and opened parts stay as they are.

const REFRESH_MS = 5000;
const TIMEOUT_MS = 10000;
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
// The reader sets these by opening and filtering, so a refresh keeps them.
const READERS_ATTRIBUTES = new Set(["open", "hidden"]);

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
let heardAt = Date.now();
let isRefreshing = false;

// Refreshing

async function refresh() {
  if (isRefreshing) return;
  isRefreshing = true;
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(location.pathname, { cache: "no-store", signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("main[data-now]");
    if (!response.ok || !fresh) throw new Error("not the watcher's page");
    heardAt = Date.now();
    showAges(fresh);
    morph(main, fresh);
    document.title = page.title;
    filter();
  } catch {
    showUnreachable();
  } finally {
    isRefreshing = false;
  }
}

function showUnreachable() {
  const headline = "Cannot reach the watcher";
  const verdict = main.querySelector(".verdict");
  main.className = "stale";
  verdict.className = "verdict bad";
  main.querySelector("nav .state").className = "state bad";
  for (const icon of main.querySelectorAll(".verdict > .icon, nav .icon")) {
    icon.setAttribute("class", "icon bad");
    icon.querySelector("use").setAttribute("href", "#icon-bad");
  }
  say(main.querySelector("nav b"), headline);
  say(verdict.querySelector("h1"), headline);
  say(
    verdict.querySelector("h1 + p"),
    `This is what it said at ${new Date(heardAt).toLocaleString()}. Check that dectl watch runs.`,
  );
  document.title = `${headline} – ${main.dataset.name}`;
  showAges(main);
}

const keyOf = (node) => node.dataset?.key ?? node.nodeName;

function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.hasAttribute("data-own") || node.isEqualNode(fresh)) return;
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !READERS_ATTRIBUTES.has(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, fresh);
}

// Elements that stay are not moved unless their order changed: a move drops focus and selection.
function morphChildren(parent, fresh) {
  const unused = new Map();
  for (const child of parent.childNodes) {
    if (!unused.has(keyOf(child))) unused.set(keyOf(child), []);
    unused.get(keyOf(child)).push(child);
  }
  const children = [...fresh.childNodes].map((wanted) => {
    const kept = unused.get(keyOf(wanted))?.shift();
    if (kept) morph(kept, wanted);
    return kept ?? wanted;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    while (next && next !== child && next.nodeType === Node.TEXT_NODE && !next.data.trim()) {
      next = next.nextSibling;
      next ? next.previousSibling.remove() : parent.lastChild.remove();
    }
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Ages are by the watcher's clock, since the reader's may differ.
function showAges(root) {
  const now = Number(root.dataset.now) + (Date.now() - heardAt) / 1000;
  for (const time of root.querySelectorAll("time")) {
    const age = now - Date.parse(time.dateTime) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(age) >= size) ?? UNITS.at(-1);
    const span = `${Math.floor(Math.abs(age) / size)} ${unit}`;
    const past = time.closest("[data-due]") ? "in the next round" : `${span} ago`;
    say(time, age < 0 ? `in ${span}` : past);
  }
}

// A screen reader repeats a live region that is written again, even with the same words.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Filtering. The URL holds the filter, so that it can be shared.

function filter() {
  if (!byId("filter")) return;
  const query = new URLSearchParams(location.search);
  const text = query.get("q") ?? "";
  const onlyAttention = query.has("attention");
  if (byId("filter").value !== text) byId("filter").value = text;
  byId("only-attention").checked = onlyAttention;

  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of main.querySelectorAll("[data-filtered] > li")) {
    const content = `${row.dataset.key} ${row.textContent}`.toLowerCase();
    const isWanted = !onlyAttention || row.hasAttribute("data-attention");
    row.hidden = !(isWanted && words.every((word) => content.includes(word)));
  }
  const shown = main.querySelectorAll(".pipeline:not([hidden])").length;
  say(byId("matches"), words.length || onlyAttention ? `${shown || "None"} shown` : "");
}

function setFilter(text, onlyAttention) {
  const url = new URL(location);
  url.search = new URLSearchParams({ ...(text && { q: text }), ...(onlyAttention && { attention: 1 }) });
  history.replaceState(null, "", url);
  filter();
}

// Browsers offer the clipboard only over HTTPS and on loopback. Elsewhere the command is selected.
async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  if (!navigator.clipboard) return say(button, "Selected");
  await navigator.clipboard.writeText(command.textContent);
  say(button, "Copied");
}

main.addEventListener("input", () => setFilter(byId("filter").value, byId("only-attention").checked));
main.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches(".concern a")) setFilter("", false);
  if (target.matches("[href='#others']")) byId("others").open = true;
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter")?.focus();
});
document.addEventListener("visibilitychange", refresh);
addEventListener("popstate", filter);
setInterval(refresh, REFRESH_MS);
showAges(main);
filter();
