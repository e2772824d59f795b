// Every result: a line for each trait, gene and mask, with a column for each test. Only one page is ever in the DOM.

const PAGE = 25;

function gatherLines() {
  const empty = (length) => new Int32Array(length).fill(-1), tests = names.test.length;
  const best = empty(data.lines), widest = empty(data.lines), cells = empty(data.lines * tests);
  const significant = new Uint8Array(data.lines);
  for (let row = 0; row < rows.p.length; row++) {
    const line = rows.line[row];
    cells[line * tests + rows.test[row]] = row;
    significant[line] |= rows.significant[row];
    if (best[line] < 0 || (tested(row) && !(rows.p[best[line]] >= rows.p[row]))) best[line] = row;
    if (widest[line] < 0 || rows.n_variants[row] > rows.n_variants[widest[line]]) widest[line] = row;
  }
  return { best, widest, significant, rowOf: (line, test) => cells[line * tests + test] };
}

// A column's `key` is a number that ascends on the first click. NaN comes last either way.
function tableColumns({ best, widest, significant, rowOf }) {
  const collator = new Intl.Collator("en", { numeric: true });
  function named(column, title, cell = (line) => nameOf(column, best[line])) {
    let ranks;
    function key(line) {
      if (!ranks) {
        ranks = new Int32Array(names[column].length);
        range(ranks.length).sort((a, b) => collator.compare(names[column][a], names[column][b])).forEach((code, rank) => (ranks[code] = rank));
      }
      return ranks[rows[column][best[line]]];
    }
    return { title, text: "text", cell, key };
  }
  function count(column, title) {
    return { title, cell: (line) => whole(rows[column][widest[line]]), key: (line) => -rows[column][widest[line]], largestFirst: true };
  }
  function pValues(title, row, hit) {
    const score = (line) => rows.p[row(line)] ?? NaN;
    return { title, cell: (line) => pValue(score(line)), key: (line) => -score(line), style: (line) => (hit(line) ? "hit" : "") };
  }
  const binary = data.binary.includes(true), mixed = binary && data.binary.includes(false);
  const tests = names.test.map((name, test) => pValues(name, (line) => rowOf(line, test), (line) => rows.significant[rowOf(line, test)]));
  const smallest = tests.length > 1 ? pValues("Smallest p", (line) => best[line], (line) => significant[line]) : tests.pop();
  const columns = [
    named("gene", "Gene", (line) => html("button", { class: "link gene" }, nameOf("gene", best[line]))),
    { title: "Position", text: "text muted", cell: (line) => position(rows.gene[best[line]]), key: (line) => genes.x[rows.gene[best[line]]] },
    names.trait.length > 1 && named("trait", "Trait"),
    names.mask.length > 1 && named("mask", "Mask"),
    count("n_variants", "Variants"),
    count("case_carriers", mixed ? "Carriers (cases)" : binary ? "Case carriers" : "Carriers"),
    binary && count("control_carriers", "Control carriers"),
    smallest,
    ...tests,
    names.note.some(Boolean) && named("note", "Note", (line) => {
      const note = nameOf("note", best[line]);
      return html("span", { class: "muted", title: note }, shortened(note, 32));
    }),
  ];
  return { columns: columns.filter(Boolean), smallest };
}

// Words are alternatives, so that a pasted list of genes finds them all. A word may be a region.
function geneFilter(query) {
  const bare = (chrom) => chrom.toLowerCase().replace(/^chr/, ""), chroms = names.chrom.map(bare);
  const phrase = query.trim().toLowerCase();
  const words = phrase.replace(/(?<=[:\-–][\d,]*\d),(?=\d{3})/g, "").split(/[\s,;]+/).filter(Boolean);
  if (!words.length) return () => true;
  const regions = words.map((word) => word.match(/^(.+):(\d+)(?:[-–](\d+))?$/) ?? word.match(/^(chr.+)$/)).filter(Boolean)
    .map(([, chrom, start, end]) => ({ chrom: bare(chrom), start: +(start ?? 0), end: +(end ?? start ?? Infinity) }));
  const inRegion = (gene) => regions.some(({ chrom, start, end }) =>
    chroms[genes.chrom[gene]] === chrom && genes.start[gene] <= end && genes.end[gene] >= start);
  const lowered = names.gene.map((name) => name.toLowerCase());
  // A name with spaces in it is looked for whole.
  const sought = lowered.some((name) => name.includes(phrase)) ? [phrase] : words;
  // In a list, a gene's full name means that gene alone: TP53 doesn't bring TP53BP1.
  const known = new Set(lowered), full = new Set(sought.length > 1 ? sought.filter((word) => known.has(word)) : []);
  const parts = sought.filter((word) => !full.has(word));
  const matches = lowered.map((name, gene) => full.has(name) || parts.some((part) => name.includes(part)) || inRegion(gene));
  return (gene) => matches[gene];
}

function startTable() {
  const lines = gatherLines(), { columns, smallest } = tableColumns(lines);
  let sortedBy, reversed, order, shown, page;

  function sort(column) {
    reversed = column === sortedBy && !reversed;
    sortedBy = column;
    const keys = Float64Array.from(range(data.lines), (line) => {
      const key = column.key(line);
      return Number.isNaN(key) ? Number.MAX_VALUE : reversed ? -key : key;
    });
    order = range(data.lines).sort((a, b) => keys[a] - keys[b]);
    filter();
  }

  function filter() {
    const wanted = geneFilter(byId("search").value), all = !byId("only-significant").checked;
    const chosen = menus.map(({ column, menu }) => [rows[column], menu.selectedIndex - 1]).filter(([, code]) => code >= 0);
    shown = order.filter((line) => {
      const row = lines.best[line];
      return wanted(rows.gene[row]) && (all || lines.significant[line]) && chosen.every(([codes, code]) => codes[row] === code);
    });
    turnTo(0);
  }

  function turnTo(number) {
    page = number;
    const visible = shown.slice(page * PAGE, (page + 1) * PAGE), end = page * PAGE + visible.length;
    columns.forEach((column, place) => {
      const direction = reversed === Boolean(column.largestFirst) ? "ascending" : "descending";
      if (column === sortedBy) headings[place].setAttribute("aria-sort", direction);
      else headings[place].removeAttribute("aria-sort");
    });
    body.replaceChildren(...visible.map((line) => html("tr", { "data-row": lines.best[line] },
      columns.map((column) => html("td", { class: column.text ?? column.style?.(line) }, column.cell(line))))));
    byId("count").textContent = shown.length ? `${whole(page * PAGE + 1)}–${whole(end)} of ${whole(shown.length)}` : "Nothing matches";
    byId("previous").disabled = page === 0;
    byId("next").disabled = end === shown.length;
  }

  const headings = columns.map((column) => html("th", { class: column.text }, html("button", { onclick: () => sort(column) }, column.title)));
  const body = html("tbody");
  const menus = ["trait", "mask"].filter((column) => names[column].length > 1).map((column) => {
    const choices = [`Every ${column}`, ...names[column]].map((name) => html("option", {}, name));
    return { column, menu: html("select", { id: `only-${column}`, "aria-label": column, onchange: filter }, choices) };
  });
  byId("search").after(...menus.map(({ menu }) => menu));
  byId("table").append(html("thead", {}, html("tr", {}, headings)), body);
  byId("search").oninput = byId("only-significant").onchange = filter;
  byId("previous").onclick = () => turnTo(page - 1);
  byId("next").onclick = () => turnTo(page + 1);
  sort(smallest ?? columns[0]);
}
