// Searches and sorts the table of everyone. The history entry keeps both, for Back and for a redraw.
function setUpTable() {
  const table = document.querySelector("table.everyone");
  const body = table.tBodies[0];
  const box = document.querySelector("input[type=search]");
  const collator = new Intl.Collator(undefined, {numeric: true});
  // Without case, accents (which makes ё into е) and punctuation.
  const plain = words => words.normalize("NFD").replace(/\p{M}/gu, "").replace(/[^\p{L}\p{N}]+/gu, " ").toLowerCase();
  const wordsOf = new Map([...body.rows].map(row => [row, plain(row.cells[0].textContent)]));

  const headings = table.querySelectorAll("th");
  const remember = change => history.replaceState({...history.state, ...change}, "");

  const filter = () => {
    const wanted = plain(box.value).split(" ");
    for (const [row, words] of wordsOf) row.hidden = !wanted.every(word => words.includes(word));
    remember({search: box.value});
  };
  const sort = (column, direction) => {
    headings.forEach(other => other.ariaSort = null);
    headings[column].ariaSort = direction > 0 ? "ascending" : "descending";
    const number = text => Number.isNaN(parseFloat(text)) ? -Number.MAX_VALUE : parseFloat(text);
    const compare = column ? (a, b) => number(a) - number(b) : collator.compare;
    const keyed = [...body.rows].map(row => [row.cells[column].textContent, row]);
    keyed.sort((a, b) => direction * compare(a[0], b[0]));
    body.replaceChildren(...keyed.map(pair => pair[1]));
    remember({column, direction});
  };
  box.addEventListener("input", filter);
  headings.forEach((heading, column) => heading.addEventListener("click", () => sort(column, heading.ariaSort === "ascending" ? -1 : 1)));

  const {search, column, direction} = history.state ?? {};
  box.value ||= search ?? "";
  filter();
  if (headings[column]) sort(column, direction);

  const frame = table.parentElement;
  onresize = () => frame.classList.toggle("overflowing", table.offsetWidth > frame.offsetWidth);
  onresize();
}
setUpTable();
addEventListener("redrawn", setUpTable);
