// Searches and sorts the table of everyone.
{
  const table = document.querySelector("table.everyone");
  const body = table.tBodies[0];
  const box = document.querySelector("input[type=search]");
  const collator = new Intl.Collator(undefined, {numeric: true});
  // Without case, accents (which makes ё into е) and punctuation.
  const plain = words => words.normalize("NFD").replace(/\p{M}/gu, "").replace(/[^\p{L}\p{N}]+/gu, " ").toLowerCase();
  const wordsOf = new Map([...body.rows].map(row => [row, plain(row.dataset.words)]));

  const filter = () => {
    const wanted = plain(box.value).split(" ");
    for (const [row, words] of wordsOf) row.hidden = !wanted.every(word => words.includes(word));
  };
  box.addEventListener("input", filter);
  // After Back, a browser may put the text back, and tells nobody.
  addEventListener("pageshow", () => setTimeout(filter));

  const frame = table.parentElement;
  const fit = () => frame.classList.toggle("overflowing", table.offsetWidth > frame.offsetWidth);
  fit();
  addEventListener("resize", fit);

  table.querySelectorAll("th").forEach((heading, column, headings) => heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach(other => other.ariaSort = null);
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const number = text => Number.isNaN(parseFloat(text)) ? -Number.MAX_VALUE : parseFloat(text);
    const compare = column ? (a, b) => number(a) - number(b) : collator.compare;
    const keyed = [...body.rows].map(row => [row.cells[column].textContent, row]);
    keyed.sort((a, b) => direction * compare(a[0], b[0]));
    body.replaceChildren(...keyed.map(pair => pair[1]));
  }));
}
