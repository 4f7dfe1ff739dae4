// What every screen shares: talking to the app, keys, undo, and keeping up with other tabs.
"use strict";
const POLL_MS = 1500;
const $ = (selector, within = document) => within.querySelector(selector);
const problem = $("#problem");
const here = new URLSearchParams(location.search);

// A screen may replace these.
const screenHooks = {redraw: redrawLiveParts, afterUndo: () => screenHooks.redraw()};
let version = document.body.dataset.version;
let decisions = Promise.resolve();
let unsaved = 0;

function address(path, more = {}) {
  const query = new URLSearchParams({...more, token: here.get("token"), lang: document.documentElement.lang});
  return `/${path}?${query}`;
}

function parsed(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(document.body.dataset.unreachable);
  });
  if (!response.ok) throw new Error(parsed(await response.text()).body.textContent.trim());
  return response;
}

function showProblem(words) {
  problem.textContent = words;
  problem.hidden = !words;
}

// The numbers of this tab's decisions, which its Undo takes back from the last to the first.
const undoable = {
  key: `undoable ${here.get("token")}`,
  all() { return JSON.parse(sessionStorage.getItem(this.key) ?? "[]"); },
  push(entry) { sessionStorage.setItem(this.key, JSON.stringify([...this.all(), entry].slice(-1000))); },
  pop() {
    const all = this.all(), last = all.pop();
    sessionStorage.setItem(this.key, JSON.stringify(all));
    return last;
  },
};

// Decisions go one at a time, in the order in which they were made. A failure stays on the screen until it is clicked.
function inTurn(work) {
  unsaved += 1;
  decisions = decisions.then(work).catch(error => showProblem(error.message)).finally(() => unsaved -= 1);
  return decisions;
}

async function send(action, body, about) {
  const options = {method: "POST", body: JSON.stringify(body), headers: {"Content-Type": "application/json"}};
  const reply = await (await request(address(action), options)).json();
  // If someone else has decided in between, the next poll finds a new version.
  if (reply.follows === version) version = reply.version;
  $("#status").textContent = reply.status;
  if (reply.number && action !== "undo") undoable.push({number: reply.number, about});
  return reply;
}

async function redrawLiveParts() {
  const live = $("[data-live]");
  if (!live) return;
  const response = await fetch(location.href, {headers: {Accept: "text/html"}});
  const page = parsed(await response.text()), fresh = $("[data-live]", page);
  if (fresh?.dataset.live !== live.dataset.live || fresh.dataset.seen !== live.dataset.seen) return location.reload();
  for (const old of live.querySelectorAll("details[data-name]")) {
    const same = $(`details[data-name="${CSS.escape(old.dataset.name)}"]`, fresh);
    if (same) same.open = old.open;
  }
  version = page.body.dataset.version;
  live.replaceChildren(...fresh.childNodes);
}

function decide(action, body) {
  return inTurn(async () => {
    await send(action, body);
    showProblem("");
    await screenHooks.redraw();
  });
}

// Fills an element from the app, and again while our own run of the notebook is under way. False if that failed.
async function fill(element, url, html) {
  element.dataset.source = url;
  clearTimeout(element.nextPoll);
  html = await (html ?? request(url).then(response => response.text())).catch(error => error);
  if (element.dataset.source !== url) return false;
  if (html instanceof Error) {
    element.textContent = element.shown = html.message;
    return false;
  }
  if (element.shown !== html) element.innerHTML = element.shown = html;
  if ($("[data-waiting]", element)) element.nextPoll = setTimeout(fill, POLL_MS, element, url);
  return true;
}

function isTyping() {
  return document.activeElement.matches("input:not([type=checkbox]), textarea, select");
}

async function poll() {
  const now = unsaved || document.hidden ? null : await request(address("status")).then(each => each.json()).catch(error => ({status: error.message}));
  if (now && !unsaved) {
    $("#status").textContent = now.status;
    if (now.version && now.version !== version && !isTyping()) await inTurn(screenHooks.redraw);
  }
  setTimeout(poll, POLL_MS);
}
setTimeout(poll, POLL_MS);

document.addEventListener("click", event => {
  const button = event.target.closest("button");
  // A button that was clicked would otherwise answer the next Enter too.
  if (button && event.detail) button.blur();
  if (button?.matches(".show-source")) document.body.classList.toggle("source-shown");
  if (button?.dataset.action) decide(button.dataset.action, JSON.parse(button.dataset.body));
});

document.addEventListener("submit", event => {
  event.preventDefault();
  const {action, body} = event.target.dataset;
  const students = new FormData(event.target).getAll("students").map(each => each.trim()).filter(Boolean);
  if (action) decide(action, {...JSON.parse(body), students});
});

// A team needs a box for each member.
document.addEventListener("change", ({target}) => {
  if (target.name === "students" && target.value && target.nextElementSibling.name !== "students") {
    target.after(Object.assign(target.cloneNode(), {value: "", required: false}));
  }
});

// Shortcuts go by the physical key, so that they work in any layout.
document.addEventListener("keydown", event => {
  if (event.key === "Escape") return document.activeElement.blur();
  const isOwnKey = event.key === "Enter" && document.activeElement.matches("a, button, summary");
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || isOwnKey || isTyping()) return;
  const code = event.code.replace(/^Numpad(?=\d)/, "Digit").replace("NumpadEnter", "Enter");
  const target = $(`[data-key="${CSS.escape(code)}"]`);
  // A key that is held down must not grade answers that nobody has read.
  if (!target?.checkVisibility() || (event.repeat && !code.startsWith("Arrow"))) return;
  event.preventDefault();
  if (target.select) {
    target.focus();
    if (target.id === "points") target.select();
  } else target.click();
});

$("#undo").addEventListener("click", () => inTurn(async () => {
  const last = undoable.pop();
  if (!last) throw new Error(document.body.dataset.nothingToUndo);
  await send("undo", {number: last.number});
  showProblem("");
  await screenHooks.afterUndo(last.about);
}));

$("#hide-names")?.addEventListener("click", event => {
  const isHidden = document.body.classList.toggle("names-hidden");
  event.currentTarget.ariaPressed = isHidden;
  document.cookie = `names=${isHidden ? "hidden" : "shown"}; SameSite=Strict; max-age=31536000`;
});

problem.addEventListener("click", () => getSelection().isCollapsed && showProblem(""));
addEventListener("beforeunload", event => {
  // This saves what is being typed.
  document.activeElement.blur();
  if (unsaved) event.preventDefault();
});
// A link waits until all is saved.
document.addEventListener("click", event => {
  const link = event.target.closest("a[href^='/']");
  if (!link || !unsaved || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const before = problem.textContent;
  decisions.then(() => (problem.hidden || problem.textContent === before) && location.assign(link.href));
});
