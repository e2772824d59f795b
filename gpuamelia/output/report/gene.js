// The open gene: its counts and effect, its variants, and every test's result.

const FEWEST_LISTED_VARIANTS = 6;
// The tests that search among their variants, and the part of them that gives the p.
const PART_FOUND = {
  vt: "those below the frequency cut-off that did best",
  single: "the best of them",
  rarecover: "the union of some of them that did best",
};

// Returns the row whose variants are shown. The omnibus test has none of its own, so the best test stands for it.
function countedRowFor(row) {
  if (!isGeneRow(row) || !selection.mask || selection.mask === nameOf("mask", row)) return row;
  const inMask = siblingsOf(row).filter((other) => !isGeneRow(other) && nameOf("mask", other) === selection.mask);
  return inMask.sort(byP)[0] ?? row;
}

const maskPhrase = (row) => (chosenTrait().masks.length > 1 ? ` in the mask ${nameOf("mask", row)}` : "");

function effectSentence(row) {
  if (Number.isNaN(rows.effect[row]) || !isTested(row)) return "";
  const { binary } = chosenTrait();
  const none = binary ? 1 : 0;
  let reading = "the interval allows either direction";
  if (rows.effect_low[row] > none) reading = binary ? "on average, a higher risk" : "on average, higher values";
  if (rows.effect_high[row] < none) reading = binary ? "on average, a lower risk" : "on average, lower values";
  const exposure = data.isRecessive ? "having two minor alleles" : "carrying one variant";
  return `The ${binary ? "odds ratio" : "change in the trait"} for ${exposure} is ${effectText(rows, row)}: ${reading}.`;
}

function countSentence(row) {
  if (!isTested(row)) return `Not tested: ${nameOf("note", row) || "no variant qualified"}.`;
  const homozygotes = byGroup(rows, "homozygotes", row);
  const variantCount = counted(rows.n_variants[row], "variant");
  const amount = data.isMeta ? `up to ${variantCount} a study` : variantCount;
  const used = `The test ${testName(countedTest(row))} used ${amount}${maskPhrase(row)}`;
  const link = chosenTrait().binary ? ", " : ", with ";
  return `${used}${link}${carriersText(row)}${homozygotes && ` (homozygotes: ${homozygotes})`}.`;
}

// Returns what to keep in mind when reading the row's p beside its counts and effect.
function remarks(row) {
  if (!isTested(row)) return [];
  const test = countedTest(row);
  const search = Object.hasOwn(PART_FOUND, test) && rows.n_variants[row] > 1 &&
    `The counts and the effect are for all these variants, but the ${testName(test)} p rests on ${PART_FOUND[test]}, ` +
    "whose effect may differ in size or direction.";
  const note = nameOf("note", row) && `Note: ${nameOf("note", row)}.`;
  return [search, note].filter(Boolean).map((text) => html("p", { class: "remark" }, text));
}

// Drivers go by p and not by z, because a singleton in one of a few cases has a large z and is no evidence.
function driverSentence(picture, drivers) {
  const level = data.driverLevel;
  if (!picture.drivers) return `No variant has p below ${level} on its own.`;
  const ways = chosenTrait().binary ? ["commoner in cases", "commoner in controls"] : ["with higher values", "with lower values"];
  const up = drivers.filter((variant) => variants.z[variant] > 0).length;
  const sides = [up, drivers.length - up].map((count, side) => count && `${whole(count)} ${ways[side]}`);
  const byChance = Number((level * picture.used).toPrecision(2));
  const share = `${whole(picture.drivers)} of ${counted(picture.used, "variant")}`;
  const claim = picture.drivers === 1 ? `has p below ${level} on its own` : `have p below ${level} on their own`;
  return `${share} ${claim}, where chance alone would give up to ${byChance} on average. Shaded: ${joined(sides, " and ")}.`;
}

function variantTable(members) {
  const columns = [
    { title: "Variant", kind: "text", cell: (variant) => variantName(variants, variant) },
    { title: "p", cell: (variant) => pValue(variants.p[variant]) },
    { title: "z", cell: (variant) => orBlank((z) => z.toFixed(2))(variants.z[variant]) },
    { title: groupTitle("Carriers"), cell: (variant) => byGroup(variants, "carriers", variant) },
    { title: "Homozygotes", cell: (variant) => byGroup(variants, "homozygotes", variant) },
    { title: "MAF", cell: (variant) => percent(variants.maf[variant]) },
    data.hasQuality && { title: "Quality", cell: (variant) => byGroup(variants, "quality", variant, percent) },
    { title: "ID", kind: "text", cell: (variant) => shortened(unlessMissing(variants.id[variant]), 24) },
    { title: "Consequence", kind: "text", cell: (variant) => shortened(unlessMissing(variants.consequence[variant]), 32) },
  ];
  return tableOf(usedColumns(columns, members), members);
}

function variantSection(row, width) {
  const gene = nameOf("gene", row);
  const mask = nameOf("mask", row);
  const picture = data.pictures.find((one) => one.trait === selection.trait && one.gene === gene && one.mask === mask);
  if (!picture?.drawn) {
    if (data.isMeta) return html("p", { class: "muted" }, "Each study's own report shows its variants.");
    const reason = isTested(row) && "Only the top genes have a picture. ";
    return html("p", { class: "muted" }, reason, "variants.tsv lists every gene's variants.");
  }
  const members = range(picture.drawn).map((index) => picture.offset + index);
  const ranked = [...members].sort((a, b) => (variants.p[b] || 0) - (variants.p[a] || 0));
  const drivers = ranked.filter(isDriver);
  const listed = ranked.slice(0, Math.max(drivers.length, FEWEST_LISTED_VARIANTS));
  const words = [gene, selection.trait, chosenTrait().masks.length > 1 && mask];
  const leftOut = picture.leftOut.map(([reason, count]) => `${reason} (${whole(count)})`).join(", ");
  const difference = isTested(row) && rows.n_variants[row] !== picture.used &&
    `What follows is about all ${counted(picture.used, "variant")} that passed the filters. ` +
    `${testName(countedTest(row))} counts ${whole(rows.n_variants[row])}: ` +
    "a test may have its own cut-off, need a weight, or count several variants as one.";
  return [
    difference && html("p", { class: "difference" }, difference),
    html("p", { class: "drivers" }, driverSentence(picture, drivers)),
    figure(
      variantPicture(members, width, joined(words, " · ")),
      ["variants", ...words],
      "Bars give the share who carry each variant, on a square-root scale, and the number of carriers.",
      "z is a variant's score over its standard error.",
      picture.drawn < picture.used &&
        `Only the ${picture.drawn} of ${whole(picture.used)} variants with the smallest p are drawn.`,
      leftOut && `Left out: ${leftOut}.`,
    ),
    html("h4", {}, listed.length < picture.used ? `The ${listed.length} variants with the smallest p` : "Variants"),
    html("div", { id: "variants" }, variantTable(listed)),
  ];
}

function testTable(members) {
  const interval = (row) => rows.p_low[row] !== rows.p_high[row] && between(pValue(rows.p_low[row]), pValue(rows.p_high[row]));
  // The omnibus test's counts would only repeat those of the best test.
  const ofTestsOnly = (column) => ({ ...column, cell: (row) => !isGeneRow(row) && isTested(row) && column.cell(row) });
  const [variantCount, carrierCount] = countColumns();
  const columns = [
    textColumn("test", "Test", (row) => testName(nameOf("test", row))),
    pColumn("p", "p", "p"),
    chosenTrait().masks.length > 1 && textColumn("mask", "Mask", (row) => (isGeneRow(row) ? "" : nameOf("mask", row))),
    pColumn("holm", "Holm p", "p_fwer"),
    ...[variantCount, carrierCount, effectColumn()].map(ofTestsOnly),
    { title: "95% interval of p", cell: interval },
    textColumn("method", "Method", (row) => (isTested(row) ? nameOf("method", row) : "")),
    noteColumn(),
  ];
  return tableOf(usedColumns(columns, members), members);
}

// Returns the row of the open gene in the chosen test and mask. Until one is chosen, the top gene is open.
function openRow(top) {
  const byGene = rowsByGene(selection.trait);
  const [geneRow] = byGene.get(names.gene.indexOf(selection.gene)) ?? [];
  if (geneRow === undefined) return top[0] ?? chosenRows()[0];
  return siblingWith(geneRow, selection.mask, selection.test) ?? geneRow;
}

function drawGene(top) {
  const row = openRow(top);
  const countedRow = countedRowFor(row);
  const holder = byId("gene");
  const width = plotWidth(holder);
  const p = isTested(row) && `${testName(nameOf("test", row))} p = ${pValue(rows.p[row])}`;
  fill(holder,
    html("div", { class: "bar" },
      html("h3", { id: "gene-name", tabindex: -1 }, nameOf("gene", row)),
      html("span", { class: "muted" }, joined([selection.trait, positionText(rows.gene[row], { withEnd: true }), p], " · "))),
    html("p", { class: "counts" }, joined([countSentence(countedRow), effectSentence(countedRow)], " ")),
    remarks(countedRow),
    variantSection(countedRow, width),
    forestSection(countedRow, width),
    leaveOneOutSection(row, width),
    html("h4", {}, "Every test"),
    html("div", { id: "tests" }, testTable(siblingsOf(row))));
  drawGeneList(top, rows.gene[row]);
}

function drawGeneList(top, openGeneCode) {
  function button(row) {
    const gene = nameOf("gene", row);
    const attributes = {
      id: `list-${rows.gene[row]}`,
      "aria-pressed": rows.gene[row] === openGeneCode,
      onclick: () => choose({ gene }),
    };
    const p = html("small", { class: rows.significant[row] ? "hit" : undefined }, pValue(rows.p[row]));
    return html("button", attributes, html("span", {}, gene), p);
  }
  fill(byId("gene-list"), top.map(button));
}

// Opens a row's gene, and takes the reader and the keyboard's focus there.
function openGene(row) {
  choose({ gene: nameOf("gene", row) });
  byId("tip").hidden = true;
  byId("genes").scrollIntoView();
  byId("gene-name").focus({ preventScroll: true });
}
