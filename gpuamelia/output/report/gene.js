// One gene: its picture, the variants that drive it, and every test's result.

const LISTED_VARIANTS = 6;
const size = (variant) => Math.abs(variants.z[variant]) || 0;

// The drivers are the fewest variants that give half of the sum of z², less any below |z| = 2 and plus any above 2.5.
// A fixed cut at 2 won't do: with one case to four controls, every singleton in a case reaches it.
function drivers(picture, ranked, binary) {
  if (!picture.squares) return { strong: () => false, summary: "No variant leans either way." };
  let needed = 0, sum = 0;
  while (sum < 0.5 && needed < ranked.length) sum += size(ranked[needed++]) ** 2 / picture.squares;
  const cut = Math.min(Math.max(Math.floor(10 * size(ranked[needed - 1])) / 10, 2), 2.5);
  const strong = (variant) => size(variant) >= cut;

  const who = needed > 1 ? `The strongest ${needed} of ${whole(picture.used)} variants give` : `One variant, ${variantName(ranked[0])}, gives`;
  const ways = binary ? ["in excess in cases", "in excess in controls"] : ["with higher values", "with lower values"];
  const sides = [1, -1].map((sign) => ranked.filter((variant) => strong(variant) && sign * variants.z[variant] > 0).length);
  const parts = sides.map((number, side) => number && `${counted(number, "variant")} ${ways[side]}`).filter(Boolean);
  const shaded = parts.length ? `Shaded, at |z| ≥ ${cut}: ${parts.join(" and ")}.` : `None reaches |z| = ${cut}.`;
  return { strong, summary: `${who} ${Math.round(100 * sum)}% of the sum of z². ${shaded}` };
}

function variantSection(row, picture) {
  const binary = data.binary[rows.trait[row]], groups = groupsOf(binary);
  const members = range(picture.drawn).map((place) => picture.first + place);
  const ranked = [...members].sort((a, b) => size(b) - size(a)), { strong, summary } = drivers(picture, ranked, binary);
  const leftOut = picture.leftOut.map(([reason, number]) => `${reason} (${whole(number)})`).join(", ");
  const caption = [
    "Bars give the share who carry each variant, on a square-root scale, and the number of carriers. z is its score over its standard error.",
    picture.drawn < picture.used && `Only the ${picture.drawn} strongest of ${whole(picture.used)} variants are drawn.`,
    leftOut && `Left out: ${leftOut}.`,
  ].filter(Boolean).join(" ");
  const each = (column, format) => (variant) => groups.map(({ key }) => format(variants[`${key}_${column}`][variant])).filter(Boolean).join(" / ");
  const columns = [
    { title: "Variant", text: "text", cell: variantName },
    { title: "ID", text: "text", cell: (variant) => shortened(known(variants.id[variant]), 24) },
    { title: "Consequence", text: "text", cell: (variant) => shortened(known(variants.consequence[variant]), 32) },
    { title: "MAF", cell: (variant) => percent(variants.maf[variant]) },
    { title: binary ? "Case / control carriers" : "Carriers", cell: each("carriers", whole) },
    { title: "Quality", cell: (variant) => data.hasQuality && each("quality", percent)(variant) },
    { title: "z", cell: (variant) => orBlank((z) => z.toFixed(2))(variants.z[variant]) },
    { title: "Share of z²", cell: (variant) => `${Math.round((100 * size(variant) ** 2) / picture.squares || 0)}%` },
  ];
  return [
    html("p", { class: "drivers" }, summary),
    html("figure", {}, variantPicture(members, strong, binary, `Variants of ${picture.gene}`), html("figcaption", {}, caption)),
    html("h4", {}, "Strongest variants"),
    tableOf(columns, ranked.slice(0, LISTED_VARIANTS)),
  ];
}

function testTable(members) {
  const between = (low, high) => low && high && `${low} to ${high}`;
  const ratio = (row) => `${decimal(rows.odds_ratio[row])} (${between(decimal(rows.or_low[row]), decimal(rows.or_high[row]))})`;
  return tableOf([
    { title: "Mask", text: "text", cell: (row) => names.mask.length > 1 && nameOf("mask", row) },
    { title: "Test", text: "text", cell: (row) => nameOf("test", row) },
    { title: "p", cell: (row) => pValue(rows.p[row]), style: (row) => (rows.significant[row] ? "hit" : "") },
    { title: "95% interval of p", cell: (row) => rows.p_low[row] !== rows.p_high[row] && between(pValue(rows.p_low[row]), pValue(rows.p_high[row])) },
    { title: "Method", text: "text", cell: (row) => nameOf("method", row) },
    { title: "Holm p", cell: (row) => pValue(rows.p_fwer[row]) },
    { title: "FDR q", cell: (row) => pValue(rows.q_fdr[row]) },
    { title: "Odds ratio (95% CI)", cell: (row) => !Number.isNaN(rows.odds_ratio[row]) && ratio(row).replace(" ()", "") },
    { title: "Beta (SE)", cell: (row) => !Number.isNaN(rows.beta[row]) && `${decimal(rows.beta[row])} (${decimal(rows.se[row])})` },
    { title: "Note", text: "text note", cell: (row) => nameOf("note", row) },
  ], members);
}

function showGene(chosen) {
  const sameGene = (row) => rows.gene[row] === rows.gene[chosen] && rows.trait[row] === rows.trait[chosen];
  const members = rowsWhere(sameGene), [trait, gene] = [nameOf("trait", chosen), nameOf("gene", chosen)];
  const pictures = data.pictures.filter((one) => one.trait === trait && one.gene === gene && one.drawn);
  const pictureOf = (row) => pictures.find((one) => one.mask === nameOf("mask", row));
  const ranked = members.filter(pictureOf).sort((a, b) => (rows.p[b] || 0) - (rows.p[a] || 0));
  // The omnibus test has no variants of its own, so it shows the gene's best mask.
  const row = pictureOf(chosen) || nameOf("test", chosen) !== "omnibus" ? chosen : ranked[0] ?? chosen;
  const picture = pictureOf(row), widest = members.filter((other) => rows.mask[other] === rows.mask[row])
    .reduce((a, b) => (rows.n_variants[b] > rows.n_variants[a] ? b : a));

  const masks = names.mask.length > 1 && pictures.map((one) =>
    html("button", { "aria-pressed": one === picture, onclick: () => showGene(ranked.find((other) => pictureOf(other) === one)) }, one.mask));
  const facts = [names.trait.length > 1 && trait, position(rows.gene[row], true)];
  if (rows.n_variants[widest]) facts.push(counted(rows.n_variants[widest], "variant"), carriers(widest));
  const why = rows.n_variants[widest] ? "Only the top genes have a picture." : "No variant was tested.";
  byId("gene").replaceChildren(
    html("div", { class: "bar" }, html("h3", {}, gene), html("span", { class: "muted" }, facts.filter(Boolean).join(" · ")), html("span", { class: "push" }), masks),
    ...(picture ? variantSection(row, picture) : [html("p", { class: "muted" }, `${why} variants.tsv lists every gene's variants.`)]),
    html("h4", {}, "Tests"),
    testTable(members));
  for (const button of byId("gene-list").querySelectorAll("button")) button.setAttribute("aria-pressed", sameGene(+button.value));
}

function openGene(row) {
  showGene(row);
  byId("genes").hidden = false;
  byId("tip").hidden = true;
  byId("genes").scrollIntoView();
}

function listTopGenes() {
  data.top.forEach((row, place) => {
    const newTrait = names.trait.length > 1 && rows.trait[row] !== rows.trait[data.top[place - 1]];
    filled(byId("gene-list"), {}, [
      newTrait && html("h4", {}, nameOf("trait", row)),
      html("button", { value: row, onclick: () => showGene(row) }, html("span", {}, nameOf("gene", row)),
        html("small", { class: rows.significant[row] ? "hit" : undefined }, pValue(rows.p[row]))),
    ]);
  });
}
