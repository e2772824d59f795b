// The table of top genes, and the table of every gene. Only one page of that is ever in the document.

const ROWS_A_PAGE = 25;
const MOST_MISSING_NAMES = 30;
const collator = new Intl.Collator("en", { numeric: true });

// Returns the rows of the significant genes in the chosen test and mask, within limits, and how many those are in all.
function topRows() {
  const tested = chosenRows().filter(isTested).sort(byP);
  const significant = tested.filter((row) => rows.significant[row]).length;
  const count = Math.min(Math.max(significant, data.topGenes.fewest), data.topGenes.most);
  return { top: tested.slice(0, count), significant, tested: tested.length };
}

function drawTopGenes({ top, significant, tested }) {
  let extent = `The first ${whole(top.length)} of ${counted(tested, "gene")}, with every significant one.`;
  if (!significant) extent = `The first ${whole(top.length)} of ${counted(tested, "gene")}. None is significant.`;
  if (top.length === tested) extent = "Every gene that was tested.";
  if (significant > top.length) {
    extent = `The first ${whole(top.length)} of ${whole(significant)} significant genes. All results has the rest.`;
  }
  const source = selection.test === OMNIBUS && "Counts and effects are those of each gene's best test and mask.";
  fill(byId("top-genes"), top.length > 0 && [
    html("h3", {}, `Top genes: ${selectionWords().join(" · ")}`),
    html("div", { class: "card" }, tableOf(usedColumns([...geneColumns(), noteColumn()], top), top)),
    html("p", { class: "muted extent" }, joined([extent, source], " ")),
  ]);
}

// Returns the rows in the column's order. Those with no value come last, whichever way it runs.
function sortedRows(unsorted, column, isReversed) {
  const entries = unsorted.map((row) => ({ row, key: column.sortKey(row) }));
  const isBlank = ({ key }) => key === "" || Number.isNaN(key);
  const compare = (a, b) => (typeof a.key === "string" ? collator.compare(a.key, b.key) : a.key - b.key || 0);
  const filled = entries.filter((entry) => !isBlank(entry)).sort(isReversed ? (a, b) => compare(b, a) : compare);
  return [...filled, ...entries.filter(isBlank)].map(({ row }) => row);
}

// Returns the column with a heading that sorts by it.
function sortable(column, sortedBy) {
  const isSorted = column.id === sortedBy.id;
  const isDescending = Boolean(selection.reversed) !== Boolean(column.largestFirst);
  const direction = isDescending ? "descending" : "ascending";
  const onclick = () => choose({ sort: column.id, reversed: isSorted && !selection.reversed ? "yes" : "", page: "" });
  const button = html("button", { id: `sort-${column.id}`, onclick }, column.title);
  return { ...column, heading: () => html("th", { class: column.kind, "aria-sort": isSorted ? direction : undefined }, button) };
}

function drawAllGenes() {
  const everyRow = chosenRows();
  const hasNotes = everyRow.some((row) => nameOf("note", row));
  const columns = [...geneColumns(), ...otherTestColumns(), ...(hasNotes ? [noteColumn()] : [])];
  const sortedBy = columns.find(({ id }) => id === selection.sort) ?? columns.find(({ id }) => id === "p");

  const { found, missing } = searchGenes(selection.search);
  const isWanted = (row) => (!found || found.has(rows.gene[row])) && (!selection.significantOnly || rows.significant[row]);
  const matches = sortedRows(everyRow.filter(isWanted), sortedBy, Boolean(selection.reversed));
  const pages = Math.max(Math.ceil(matches.length / ROWS_A_PAGE), 1);
  const page = Math.min(Math.max(parseInt(selection.page, 10) || 1, 1), pages);
  const first = (page - 1) * ROWS_A_PAGE;
  const shown = matches.slice(first, first + ROWS_A_PAGE);

  const scrolledTo = byId("table").firstChild?.scrollLeft ?? 0;
  fill(byId("table"), tableOf(columns.map((column) => sortable(column, sortedBy)), shown));
  byId("table").firstChild.scrollLeft = scrolledTo;
  byId("table-title").textContent = `All results: ${selectionWords().join(" · ")}`;
  byId("count").textContent = shown.length
    ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(matches.length)}`
    : "Nothing matches";
  const more = missing.length > MOST_MISSING_NAMES ? `, and ${whole(missing.length - MOST_MISSING_NAMES)} more` : "";
  byId("missing").textContent = missing.length ? `Not found: ${missing.slice(0, MOST_MISSING_NAMES).join(", ")}${more}` : "";
  drawTableControls(page, pages);
}

function drawTableControls(page, pages) {
  const search = byId("search");
  if (search.value !== selection.search) search.value = selection.search;
  search.oninput = () => choose({ search: search.value, page: "" }, { replace: true });

  const checkbox = byId("only-significant");
  checkbox.checked = Boolean(selection.significantOnly);
  checkbox.onchange = () => choose({ significantOnly: checkbox.checked ? "yes" : "", page: "" });

  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    const exists = target >= 1 && target <= pages;
    // A button that is really disabled would lose the keyboard's focus.
    byId(id).setAttribute("aria-disabled", !exists);
    byId(id).onclick = exists ? () => choose({ page: String(target) }) : null;
  }
}
