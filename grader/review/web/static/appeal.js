// One student: their notebook on the left, the evidence and the points on the right.
"use strict";
const notebook = $("#notebook");
fill(notebook, notebook.dataset.source);

// The form is looked up when its turn comes, since an earlier decision may have redrawn it.
function saveMark(check, change, withTyped = true) {
  inTurn(async () => {
    const form = $(`.mark-form[data-name="${CSS.escape(check)}"]`), {student, seen} = form.closest("aside").dataset;
    const shown = JSON.parse(form.dataset.mark), now = {items: shown?.items ?? [], comment: shown?.comment ?? ""};
    const {points, comment, extra} = form.elements, onSaved = sending(form);
    const typed = {comment: comment.value, extra: extra.value, points: points.value === points.defaultValue ? null : points.value};
    await send("mark", {check, seen: {[student]: seen}, shown, ...now, ...(withTyped ? typed : {}), ...change(now)});
    if (withTyped) onSaved();
    showProblem("");
    await screenHooks.redraw();
  });
}

document.addEventListener("submit", ({target}) => saveMark(target.dataset.name, () => ({})));

document.addEventListener("keydown", event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

document.addEventListener("change", ({target: {type, name, value, checked, form}}) => {
  if (type !== "checkbox") return;
  saveMark(form.dataset.name, ({items}) => name === "excused" ? {is_excused: checked} : {items: [...items.filter(each => each !== value), ...(checked ? [value] : [])]}, false);
});

document.addEventListener("toggle", ({target}) => {
  const file = target.matches("details.file") && $("[data-source]", target);
  if (file && target.open && !file.shown) fill(file, file.dataset.source);
}, true);

document.addEventListener("click", async ({target}) => {
  if (target.name === "clear") saveMark(target.form.dataset.name, () => ({items: [], comment: "", points: "", extra: ""}));
  const {goesTo, line} = target.dataset;
  if (!goesTo) return;
  const other = $(`details.file[data-name="${CSS.escape(goesTo.slice(0, goesTo.lastIndexOf(":")))}"]`);
  if (other) {
    const file = $("[data-source]", other);
    await fill(file, file.dataset.source);
    other.open = true;
  }
  const selector = `[data-place="${CSS.escape(goesTo)}"] [data-number="${line}"]`;
  const found = ($(selector) ?? $(`[data-place=":"] [data-number="${line}"]`))?.parentElement;
  $(".highlighted", notebook)?.classList.remove("highlighted");
  found?.classList.add("highlighted");
  found?.scrollIntoView({block: "center"});
});
