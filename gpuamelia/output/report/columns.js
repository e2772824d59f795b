// The columns that the tables of genes and of tests share. Their items are indices of `rows`.
// Besides what `tableOf` needs, each has an `id` for the URL and a `sortKey(row)`, which is a number or text.

// A heading may wrap, but not inside these phrases.
const unbroken = (text) => text.replaceAll(" ", "\u00a0");
const effectTitle = () => `${chosenTrait().binary ? "Odds ratio" : "Effect"} ${unbroken("(95% CI)")}`;
const groupTitle = (noun) => (chosenTrait().binary ? `${noun}, ${unbroken("case / control")}` : noun);

// `rowFor(row)` gives the row whose value is shown, or undefined.
function pColumn(id, title, column, rowFor = (row) => row) {
  return {
    id,
    title,
    cell: (row) => pValue(rows[column][rowFor(row)]),
    sortKey: (row) => -rows[column][rowFor(row)],
    isHit: (row) => column === "p" && rows.significant[rowFor(row)],
  };
}

const textColumn = (id, title, text, kind = "text") => ({ id, title, kind, cell: text, sortKey: text });

function countColumn(id, title) {
  return {
    id,
    title: groupTitle(title),
    cell: (row) => byGroup(rows, id, row),
    sortKey: (row) => -rows[`case_${id}`][row],
    largestFirst: true,
  };
}

function effectColumn() {
  return {
    id: "effect",
    title: effectTitle(),
    cell: (row) => effectText(rows, row),
    sortKey: (row) => -rows.effect[row],
    largestFirst: true,
  };
}

function countColumns() {
  const variantCount = {
    id: "variants",
    title: data.isMeta ? "Most variants in a study" : "Variants",
    cell: (row) => whole(rows.n_variants[row]),
    sortKey: (row) => -rows.n_variants[row],
    largestFirst: true,
  };
  return [variantCount, countColumn("carriers", "Carriers"), countColumn("homozygotes", "Homozygotes")];
}

function noteColumn() {
  return textColumn("note", "Note", (row) => nameOf("note", row), "text note");
}

function geneNameColumn() {
  const name = (row) => nameOf("gene", row);
  const button = (row) => html("button", { class: "link gene", title: name(row), onclick: () => openGene(row) }, name(row));
  return { ...textColumn("gene", "Gene", name), cell: button };
}

// Returns the columns of a table with a row for each gene. The p comes second, so that it is in view on a phone.
function geneColumns() {
  const { tests, masks } = chosenTrait();
  const isOmnibus = selection.test === OMNIBUS;
  const position = {
    ...textColumn("position", "Position", (row) => positionText(rows.gene[row]), "text muted"),
    sortKey: (row) => genes.x[rows.gene[row]],
  };
  return [
    geneNameColumn(),
    pColumn("p", "p", "p"),
    pColumn("holm", "Holm p", "p_fwer"),
    pColumn("fdr", "FDR q", "q_fdr"),
    effectColumn(),
    ...countColumns(),
    isOmnibus && tests.length > 2 && textColumn("best-test", "Best test", (row) => testName(countedTest(row))),
    isOmnibus && masks.length > 1 && textColumn("best-mask", "Best mask", (row) => nameOf("mask", row)),
    position,
  ].filter(Boolean);
}

// Returns a column of p-values for each test but the chosen one, in the chosen mask or else in the gene's best.
function otherTestColumns() {
  const maskOf = (row) => selection.mask || nameOf("mask", row);
  return chosenTrait().tests
    .filter((test) => test !== selection.test)
    .map((test) => pColumn(`p-${test}`, `${testName(test)} p`, "p", (row) => siblingWith(row, maskOf(row), test)));
}
