// One question across the class. A key shows the next answer at once, and the decision is saved behind it.
"use strict";
const FETCHED_AHEAD = 4;
// In place of a student, for a decision on where the answer stands.
const PROMPT = 0;
const {check, worth, position, done} = $("#question").dataset;
const pointsBox = $("#points"), commentBox = $("#comment"), itemForm = $("#item-form");

let groups = [], rubric = [];
let at = 0, member = 0;
// The rubric item that the form is changing.
let edited = null;
const fetched = new Map();
const gradedAlone = new Set();
// By student, what has been typed for them and is not saved yet.
const drafts = {points: new Map(), comment: new Map()};

const filled = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const isDone = group => group.isBeingGraded || (group.points !== null && !group.isOutdated);
const count = some => some.reduce((sum, group) => sum + group.members.length, 0);
const shownStudent = () => groups[at]?.members[member].student;
// With `seen`, a new submission is another address, and is never mistaken for the one that was fetched.
const answerAddress = ({student, seen}) => address("answer", {check, student, seen});

async function load(student = shownStudent()) {
  const now = await (await request(address("groups", {check}))).json();
  ({version, rubric} = now);
  groups = now.groups.flatMap(split);
  if (!goToStudent(student)) show(Math.max(groups.findIndex(group => !isDone(group)), 0));
}

function split(group) {
  const parts = group.members.filter(each => gradedAlone.has(each.student)).map(each => [each]);
  parts.push(group.members.filter(each => !gradedAlone.has(each.student)));
  return parts.filter(members => members.length).map(members => ({...group, members}));
}

function goToStudent(student) {
  const isTheirs = each => each.student === student;
  const index = groups.findIndex(group => group.members.some(isTheirs));
  if (index >= 0) show(index, groups[index].members.findIndex(isTheirs));
  return index >= 0;
}

function answerAt(url) {
  if (!fetched.has(url)) {
    const answer = request(url).then(response => response.text());
    fetched.set(url, answer);
    answer.catch(() => fetched.delete(url));
  }
  return fetched.get(url);
}

// The groups that still need points, starting after the one on the screen.
function waiting() {
  return groups.map((_, step) => (at + 1 + step) % groups.length).filter(index => !isDone(groups[index]));
}

function show(index, ofMember = 0) {
  const before = shownStudent();
  [at, member] = [index, ofMember];
  $("#empty").hidden = groups.length > 0;
  $("#panel").hidden = $("#whose").hidden = !groups.length;
  if (!groups.length) return;
  const student = shownStudent(), answer = $("#answer"), url = answerAddress(groups[at].members[member]);
  const ahead = [...waiting().slice(0, FETCHED_AHEAD), (at + 1) % groups.length].map(each => answerAddress(groups[each].members[0]));
  // Nothing can be graded until its answer is on the screen.
  if (answer.dataset.source !== url) answer.ariaBusy = true;
  fill(answer, url, answerAt(url)).then(isShown => {
    if (!isShown) return;
    answer.ariaBusy = null;
    answer.dataset.student = student;
    ahead.forEach(answerAt);
  });
  for (const each of fetched.keys()) if (!ahead.includes(each)) fetched.delete(each);
  if (before !== student) scrollTo(0, Math.min(scrollY, $("#whose").offsetTop));
  drawPanel();
}

function drawPanel() {
  const group = groups[at], who = group.members[member];
  $("#student").href = address("student", {student: who.student});
  $("#student .real-name").textContent = who.name;
  $("#student .alias").textContent = who.alias;
  $("#group").hidden = group.members.length < 2;
  $("#group .badge").textContent = `${group.title} × ${group.members.length}`;
  $("#member").textContent = `${member + 1} / ${group.members.length}`;
  $("#outdated").hidden = !group.isOutdated;
  const graded = count(groups.filter(isDone)), total = count(groups);
  $("#position").textContent = filled(position, {number: at + 1, count: groups.length});
  $("#done").textContent = filled(done, {count: graded, total});
  Object.assign($("#panel progress"), {max: total, value: graded});
  $("#finished").hidden = graded < total;
  drawBox(pointsBox, group.points);
  drawBox(commentBox, group.mark?.comment);
  $("#no-points").hidden = !(group.mark?.comment && group.points === null);
  $("#rubric").replaceChildren(...rubric.map(drawItem));
}

function drawBox(box, saved) {
  const wanted = drafts[box.id].get(shownStudent()) ?? String(saved ?? "");
  if (box.value !== wanted) box.value = wanted;
}

function drawItem({id, item}, index) {
  const row = $("#item").content.cloneNode(true), toggle = $(".toggle", row);
  if (index < 9) toggle.dataset.key = `Digit${$("kbd", row).textContent = index + 1}`;
  $(".words", row).textContent = item.text;
  const {items = [], start = Number(worth)} = groups[at].mark ?? {};
  toggle.ariaPressed = items.includes(id);
  // Typed points take the place of the costs.
  $(".cost", row).textContent = item.cost && (start === Number(worth) || !items.includes(id)) ? `−${item.cost}` : "";
  toggle.onclick = () => give(({items}) => ({items: items.includes(id) ? items.filter(each => each !== id) : [...items, id]}));
  $(".change", row).onclick = () => editItem({id, item});
  return row;
}

// `change` is given the mark as it is when this decision's turn comes, and returns what is to differ.
function give(change, {givesPoints = true, onSaved} = {}) {
  if ($("#answer").ariaBusy) return false;
  const student = shownStudent(), {members} = groups[at];
  groups[at].isBeingGraded ||= givesPoints;
  if (givesPoints && !onSaved) drafts.points.delete(student);
  inTurn(() => saveMark(student, members, change, onSaved));
  return true;
}

async function saveMark(student, members, change, onSaved) {
  const group = groups.find(each => each.members.some(one => one.student === student));
  const now = {items: group.mark?.items ?? [], comment: group.mark?.comment ?? ""};
  const seen = Object.fromEntries(members.map(each => [each.student, each.seen]));
  try {
    const reply = await send("mark", {check, seen, shown: group.mark, ...now, ...change(now)}, student);
    Object.assign(group, {mark: reply.mark, points: reply.points, isOutdated: false, isBeingGraded: false});
    if (group.members.length !== members.length) await load();
    onSaved?.();
    drawPanel();
  } catch (error) {
    group.isBeingGraded = false;
    // The box then shows the points that count. A comment is kept, to be saved again.
    drafts.points.delete(student);
    // The screen never turns to another student under someone who is typing.
    const wanted = isTyping() ? shownStudent() : student;
    await load(wanted).catch(() => goToStudent(wanted));
    const who = members.find(each => each.student === student);
    throw new Error(`${document.body.matches(".names-hidden") ? who.alias : who.name}: ${error.message}`);
  }
}

// A draft stays in its box until it is saved. `then` runs after that, unless more has been typed.
function saveDraft(box, then) {
  const student = shownStudent(), own = drafts[box.id], typed = own.get(student);
  if (typed === undefined) return then?.();
  const onSaved = () => {
    if (own.get(student) !== typed) return;
    own.delete(student);
    showProblem("");
    if (student === shownStudent()) then?.();
  };
  give(() => ({[box.id]: typed}), {givesPoints: false, onSaved});
}

function onward() {
  show(waiting()[0] ?? at, waiting().length ? 0 : member);
}

function editItem(entry, typed = entry?.item) {
  edited = entry;
  itemForm.elements.words.value = typed?.text ?? "";
  itemForm.elements.cost.value = typed?.cost ?? "";
  $("#remove-item").hidden = !entry;
  if (entry) itemForm.elements.words.focus();
}

function saveItem(text) {
  const id = edited?.id ?? crypto.randomUUID().slice(0, 8), shown = edited?.item ?? null;
  const cost = itemForm.elements.cost.value, student = shownStudent(), {members} = groups[at];
  editItem(null);
  itemForm.elements.words.focus();
  const isGiven = !shown && !$("#answer").ariaBusy;
  groups[at].isBeingGraded ||= isGiven;
  inTurn(async () => {
    try {
      await send("item", {check, id, shown, text, cost}, student).catch(error => {
        if (!itemForm.elements.words.value) editItem(shown && {id, item: shown}, {text: text ?? shown.text, cost});
        throw error;
      });
      // A new item is made for the answer on the screen.
      if (isGiven) await saveMark(student, members, ({items}) => ({items: [...items, id]}));
    } finally {
      await load();
    }
  });
}

const actions = {
  "#full": () => give(() => ({points: worth, items: []})) && onward(),
  "#zero": () => give(() => ({points: "0"})) && onward(),
  "#clear": () => {
    for (const own of Object.values(drafts)) own.delete(shownStudent());
    give(() => ({points: "", items: [], comment: ""}), {givesPoints: false});
  },
  "#onward": () => (!groups[at].isOutdated || give(() => ({}))) && onward(),
  "#next": () => show((at + 1) % groups.length),
  "#previous": () => show((at + groups.length - 1) % groups.length),
  "#next-member": () => show(at, (member + 1) % groups[at].members.length),
  "#previous-member": () => show(at, (member + groups[at].members.length - 1) % groups[at].members.length),
  "#remove-item": () => saveItem(null),
  "#alone": () => {
    const student = shownStudent();
    gradedAlone.add(student);
    groups = groups.flatMap(split);
    member = 0;
    goToStudent(student);
  },
};
for (const [selector, action] of Object.entries(actions)) $(selector).addEventListener("click", action);

for (const box of [pointsBox, commentBox]) {
  box.addEventListener("input", () => drafts[box.id].set(shownStudent(), box.value));
  box.addEventListener("blur", () => saveDraft(box));
}
// The focus stays, so the next answer's points can be typed at once, and no letter becomes a shortcut.
pointsBox.addEventListener("keydown", event => event.key === "Enter" && !event.repeat && saveDraft(pointsBox, () => {
  if (isDone(groups[at])) onward();
  if (document.activeElement === pointsBox) pointsBox.select();
}));
itemForm.addEventListener("submit", () => saveItem(itemForm.elements.words.value));
itemForm.addEventListener("keydown", event => event.key === "Escape" && editItem(null));
$("#prompt-form")?.addEventListener("submit", () => {
  inTurn(() => send("prompt", {check, source: $("#prompt").value}, PROMPT)).then(() => problem.hidden && location.reload());
});

screenHooks.redraw = () => load();
screenHooks.afterUndo = about => about === PROMPT ? setTimeout(() => location.reload()) : load(about);
screenHooks.hasDrafts = () => drafts.points.size + drafts.comment.size > 0 || itemForm.elements.words.value !== "";
load().catch(error => showProblem(error.message));
