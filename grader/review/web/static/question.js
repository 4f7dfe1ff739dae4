// One question across the class. A key shows the next answer at once, and the decision is saved behind it.
"use strict";
const FETCHED_AHEAD = 4;
const {check, worth, position, done} = $("#question").dataset;
const pointsBox = $("#points"), commentBox = $("#comment"), itemForm = $("#item-form");

let groups = [], rubric = [];
let at = 0, member = 0;
// The rubric item that the form is changing.
let edited = null;
const fetched = new Map();
const gradedAlone = new Set();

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
  if (document.activeElement !== pointsBox) pointsBox.value = group.points ?? "";
  if (document.activeElement !== commentBox) commentBox.value = group.mark?.comment ?? "";
  $("#no-points").hidden = !(group.mark?.comment && group.points === null);
  $("#rubric").replaceChildren(...rubric.map(drawItem));
}

function drawItem({id, item}, index) {
  const row = $("#item").content.cloneNode(true), toggle = $(".toggle", row);
  if (index < 9) toggle.dataset.key = `Digit${$("kbd", row).textContent = index + 1}`;
  $(".words", row).textContent = item.text;
  $(".cost", row).textContent = `−${item.cost}`;
  toggle.ariaPressed = groups[at].mark?.items?.includes(id) ?? false;
  toggle.onclick = () => give(({items}) => ({items: items.includes(id) ? items.filter(each => each !== id) : [...items, id]}));
  $(".change", row).onclick = () => editItem({id, item});
  return row;
}

// `change` is given the mark as it is when this decision's turn comes, and returns what is to differ.
function give(change, {givesPoints = true} = {}) {
  if ($("#answer").ariaBusy) return false;
  const student = shownStudent(), {members} = groups[at];
  groups[at].isBeingGraded ||= givesPoints;
  inTurn(() => saveMark(student, members, change));
  return true;
}

async function saveMark(student, members, change) {
  const group = groups.find(each => each.members.some(one => one.student === student));
  const now = {items: group.mark?.items ?? [], comment: group.mark?.comment ?? ""}, mark = {...now, ...change(now)};
  const seen = Object.fromEntries(members.map(each => [each.student, each.seen]));
  try {
    const reply = await send("mark", {check, seen, shown: group.mark, ...mark}, student);
    Object.assign(group, {mark: reply.mark, points: reply.points, isOutdated: false, isBeingGraded: false});
    if (group.members.length !== members.length) await load();
    drawPanel();
  } catch (error) {
    group.isBeingGraded = false;
    document.activeElement.blur();
    await load(student).catch(() => goToStudent(student));
    throw new Error(mark.comment === now.comment ? error.message : `${error.message} “${mark.comment}”`);
  }
}

function onward() {
  show(waiting()[0] ?? at, waiting().length ? 0 : member);
}

function editItem(entry) {
  edited = entry;
  itemForm.elements.words.value = entry?.item.text ?? "";
  itemForm.elements.cost.value = entry?.item.cost ?? "";
  $("#remove-item").hidden = !entry;
  if (entry) itemForm.elements.words.focus();
}

function saveItem(text) {
  const id = edited?.id ?? crypto.randomUUID().slice(0, 8), shown = edited?.item ?? null;
  const cost = itemForm.elements.cost.value, student = shownStudent(), {members} = groups[at];
  document.activeElement.blur();
  const isGiven = !shown && !$("#answer").ariaBusy;
  groups[at].isBeingGraded ||= isGiven;
  inTurn(async () => {
    try {
      await send("item", {check, id, shown, text, cost}, student);
      editItem(null);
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
  "#clear": () => give(() => ({points: "", items: [], comment: ""}), {givesPoints: false}),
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

pointsBox.addEventListener("change", () => {
  const points = pointsBox.value;
  give(() => ({points}), {givesPoints: points.trim() !== ""});
});
commentBox.addEventListener("change", () => {
  const comment = commentBox.value;
  give(() => ({comment}), {givesPoints: false});
});
for (const box of [pointsBox, commentBox]) box.addEventListener("keydown", event => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  box.blur();
  if (isDone(groups[at])) onward();
});
itemForm.addEventListener("submit", () => saveItem(itemForm.elements.words.value));
itemForm.addEventListener("keydown", event => event.key === "Escape" && editItem(null));
$("#prompt")?.addEventListener("change", ({target}) => {
  inTurn(() => send("prompt", {check, source: target.value})).then(() => problem.hidden && location.reload());
});

screenHooks.redraw = () => load();
screenHooks.afterUndo = student => student ? load(student) : setTimeout(() => location.reload());
load().catch(error => showProblem(error.message));
