// What every screen shares: talking to the app, keys, undo, and keeping up with other tabs.
"use strict";
const POLL_MS = 1500;
const $ = (selector, within = document) => within.querySelector(selector);
const problem = $("#problem");
const here = new URLSearchParams(location.search);

// A screen may replace these.
const screenHooks = {redraw: redrawLiveParts, afterUndo: () => screenHooks.redraw(), hasDrafts: () => unsavedBoxes().length > 0};
let version = document.body.dataset.version;
let decisions = Promise.resolve();
let unsaved = 0;
const TEXT_BOXES = "input:not([type=checkbox], [type=hidden]), textarea, select";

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
  Object.assign($("#notice"), {textContent: reply.notice ?? "", hidden: !reply.notice});
  if (reply.number && action !== "undo") undoable.push({number: reply.number, about});
  return reply;
}

function unsavedBoxes() {
  return [...document.querySelectorAll("[data-live] form :is(input, textarea)")].filter(box => box.type !== "checkbox" && box.value !== box.defaultValue);
}

// Call it as a form is sent, and call its result once that is saved. What was typed in between stays unsaved.
function sending(form) {
  const sent = [...form.querySelectorAll(TEXT_BOXES)].map(box => [box, box.value]);
  return () => sent.forEach(([box, value]) => box.defaultValue = value);
}

// Keeps what is open, what is unsaved, and the focus.
async function redrawLiveParts() {
  const live = $("[data-live]");
  if (!live) return;
  const response = await fetch(location.href, {headers: {Accept: "text/html"}});
  const page = parsed(await response.text()), fresh = $("[data-live]", page);
  if (fresh?.dataset.live !== live.dataset.live || fresh.dataset.seen !== live.dataset.seen) {
    if (!isTyping() && !screenHooks.hasDrafts()) location.reload();
    return;
  }
  const twin = old => {
    const selector = old.matches("details") ? "details" : `${old.localName}${old.name ? `[name=${old.name}]` : ""}`;
    const holder = old.closest("[data-name]"), same = holder ? $(`[data-name="${CSS.escape(holder.dataset.name)}"]`, fresh) : fresh;
    if (holder === old || !same) return same;
    const all = [...same.querySelectorAll(selector)], at = [...(holder ?? live).querySelectorAll(selector)].indexOf(old);
    return all[at] ?? (old.name === "students" ? addMemberBox(all.at(-1)) : null);
  };
  for (const old of live.querySelectorAll("details")) if (twin(old)) twin(old).open = old.open;
  for (const old of unsavedBoxes()) if (twin(old)) twin(old).value = old.value;
  const old = document.activeElement, focused = live.contains(old) ? twin(old) : null, {selectionStart, selectionEnd} = old;
  version = page.body.dataset.version;
  live.replaceChildren(...fresh.childNodes);
  dispatchEvent(new Event("redrawn"));
  focused?.focus({preventScroll: true});
  if (typeof selectionStart === "number") focused?.setSelectionRange(selectionStart, selectionEnd);
}

function decide(action, body, onSaved) {
  return inTurn(async () => {
    await send(action, body);
    onSaved?.();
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

// From entering a box until Escape or a click elsewhere, no key is a shortcut, even if the box goes away.
function isTyping() {
  return document.body.classList.contains("typing");
}

function stopTyping() {
  document.activeElement.blur();
  document.body.classList.remove("typing");
}

document.addEventListener("focusin", ({target}) => target.matches(TEXT_BOXES) && document.body.classList.add("typing"));
document.addEventListener("pointerdown", ({target}) => document.body.classList.toggle("typing", target.matches(TEXT_BOXES)));

async function poll() {
  const now = unsaved || document.hidden ? null : await request(address("status")).then(each => each.json()).catch(error => ({status: error.message}));
  if (now && !unsaved) {
    $("#status").textContent = now.status;
    if (now.version && now.version !== version && (!isTyping() || $("[data-live]"))) await inTurn(screenHooks.redraw);
  }
  setTimeout(poll, POLL_MS);
}
setTimeout(poll, POLL_MS);

// The second click of a double one would decide again, on whatever has come under the pointer.
document.addEventListener("click", event => {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats], th button)")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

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
  if (action) decide(action, {...JSON.parse(body), students}, sending(event.target));
});

// A team needs a box for each member. It comes while typing, so that no button moves under a click.
function addMemberBox(last) {
  return last?.insertAdjacentElement("afterend", Object.assign(last.cloneNode(), {value: "", required: false}));
}

document.addEventListener("input", ({target}) => {
  if (target.name === "students" && target.value && target.nextElementSibling.name !== "students") addMemberBox(target);
});

// Shortcuts go by the physical key, so that they work in any layout.
document.addEventListener("keydown", event => {
  if (event.key === "Escape") return stopTyping();
  const isOwnKey = event.key === "Enter" && document.activeElement.matches("a, button, summary");
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || isOwnKey || isTyping()) return;
  const code = event.code.replace(/^Numpad(?=\d)/, "Digit").replace("NumpadEnter", "Enter");
  const target = $(`[data-key="${CSS.escape(code)}"]`);
  // A key that is held down must not grade answers that nobody has read.
  if (!target?.checkVisibility() || (event.repeat && !code.startsWith("Arrow"))) return;
  event.preventDefault();
  if (target.matches("input, textarea, select")) {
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
  if (unsaved || screenHooks.hasDrafts()) event.preventDefault();
});
// A link waits until all is saved.
document.addEventListener("click", event => {
  const link = event.target.closest("a[href^='/']");
  if (!link || !unsaved || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const before = problem.textContent;
  decisions.then(() => (problem.hidden || problem.textContent === before) && location.assign(link.href));
});
