// One student: their notebook on the left, the evidence and the points on the right.
"use strict";
const notebook = $("#notebook");
fill(notebook, notebook.dataset.source);

function saveMark(form, change) {
  const {student, seen} = form.closest("aside").dataset;
  const typed = new FormData(form), shown = JSON.parse(form.dataset.mark);
  const check = form.closest("section").dataset.check;
  const mark = {items: typed.getAll("items"), comment: typed.get("comment"), extra: typed.get("extra"), is_excused: typed.has("excused"), ...change};
  inTurn(async () => {
    await send("mark", {check, seen: {[student]: seen}, shown, ...mark});
    showProblem("");
    await screenHooks.redraw();
  });
}

// What has been typed for another check, and not yet saved, outlasts a redraw.
screenHooks.redraw = async () => {
  const boxes = () => [...document.querySelectorAll(".mark-form input:not([type=checkbox])")];
  const nameOf = box => `${box.name} ${box.closest("section").dataset.check}`;
  const typed = new Map(boxes().filter(box => box.value !== box.defaultValue && !box.form.wasSent).map(box => [nameOf(box), box.value]));
  await redrawLiveParts();
  for (const box of boxes()) box.value = typed.get(nameOf(box)) ?? box.value;
};

document.addEventListener("submit", ({target: form}) => {
  const {points, comment, extra} = form.elements;
  const isUntouched = points.value === points.defaultValue && points.value;
  // A comment alone upholds the score.
  const upheld = comment.value.trim() && !extra.value.trim() ? form.dataset.score : "";
  form.wasSent = true;
  saveMark(form, isUntouched ? {} : {points: points.value || (points.defaultValue ? "" : upheld)});
});

document.addEventListener("change", ({target}) => {
  if (target.type !== "checkbox") return;
  target.form.wasSent = true;
  saveMark(target.form, {});
});

document.addEventListener("toggle", ({target}) => {
  const file = target.matches("details.file") && $("[data-source]", target);
  if (file && target.open && !file.shown) fill(file, file.dataset.source);
}, true);

document.addEventListener("click", async ({target}) => {
  if (target.name === "clear") {
    target.form.wasSent = true;
    saveMark(target.form, {items: [], comment: "", points: "", extra: ""});
  }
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
