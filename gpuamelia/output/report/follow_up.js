// A gene's forest plot, for --by and for a meta-analysis, and its leave-one-out plot.

const LINE_HEIGHT = 24;
const WIDEST_FOLLOW_UP = 680;
const MOST_LEFT_OUT = 15;
// An odds ratio's interval can be all but unbounded, so a forest plot's axis stops at this and at its inverse.
const LARGEST_ODDS_RATIO = 1000;

// Returns a plot with a named line for each entry above a horizontal axis, with `x(value)` and `y(index)`.
function linePlot({ title, width, lineNames, xRange, ticks, tickText, xTitle }) {
  const longest = Math.max(...lineNames.map((name) => name.length));
  const left = Math.min(7 * longest + 18, 0.45 * width);
  const right = width - 20;
  const top = 24;
  const bottom = top + LINE_HEIGHT * lineNames.length;
  const plot = newPlot(width, bottom + 42, title);
  const x = linearScale(...xRange, left, right);
  const y = (index) => top + LINE_HEIGHT * (index + 0.5);
  for (const tick of ticks) {
    plot.append(line(x(tick), top, x(tick), bottom, GRID), label(x(tick), bottom + 15, tickText(tick), "middle", TICK_STYLE));
  }
  plot.append(
    label(0, 12, shortened(title, Math.floor(width / 6.5)), "start", BOLD),
    ...lineNames.map((name, index) => label(0, y(index) + 4, shortened(name, Math.floor((left - 8) / 6.5)), "start")),
    label((left + right) / 2, bottom + 35, xTitle),
  );
  const verticalLine = (value, colour, style) => line(x(value), top, x(value), bottom, colour, style);
  return { plot, x, y, verticalLine };
}

// Returns round odds ratios, as logarithms, between two logarithms.
function oddsRatioTicks(low, high, most) {
  const inRange = (ratios) => ratios.map(Math.log).filter((tick) => tick >= low && tick <= high);
  const decades = range(9).map((index) => 10 ** (index - 4));
  const candidates = [
    inRange(roundTicks(Math.exp(low), Math.exp(high), most)),
    inRange(decades.flatMap((decade) => [decade, 2 * decade, 5 * decade])),
    inRange(decades),
    inRange(decades.filter((_, index) => index % 2 === 0)),
  ];
  return high - low < 1.2 ? candidates[0] : candidates.slice(1).find((ticks) => ticks.length <= most + 1);
}

// Each entry has a `name`, and the `table` and `index` that hold its effect. The last is the pooled one.
function forestPlot(entries, width, title) {
  const { binary } = chosenTrait();
  const limit = binary ? Math.log(LARGEST_ODDS_RATIO) : Infinity;
  const onAxis = (effect) => Math.min(Math.max(binary ? Math.log(effect) : effect, -limit), limit);
  const estimates = entries.map(({ table, index }) =>
    ["effect_low", "effect", "effect_high"].map((column) => onAxis(table[column][index])));
  const known = [0, ...estimates.flat().filter(Number.isFinite)];
  const margin = 0.05 * (Math.max(...known) - Math.min(...known)) || 1;
  const xRange = [Math.min(...known) - margin, Math.max(...known) + margin];
  const mostTicks = width < 500 ? 4 : 7;
  const { plot, x, y, verticalLine } = linePlot({
    title,
    width,
    lineNames: entries.map(({ name }) => name),
    xRange,
    ticks: binary ? oddsRatioTicks(...xRange, mostTicks) : roundTicks(...xRange, mostTicks),
    tickText: (tick) => decimal(binary ? Math.exp(tick) : tick),
    xTitle: effectTitle(),
  });
  plot.append(verticalLine(0, MUTED));
  estimates.forEach(([low, effect, high], index) => {
    const colour = index === entries.length - 1 ? RED : DARK;
    if (Number.isFinite(low + high)) plot.append(line(x(low), y(index), x(high), y(index), colour, { "stroke-width": 2 }));
    // An arrow shows that the interval goes on.
    for (const end of [low, high].filter((value) => binary && Math.abs(value) === limit)) {
      const d = `M${x(end)} ${y(index) - 5}v10l${7 * Math.sign(end)} -5z`;
      plot.append(svg("path", { class: "arrow", d, fill: colour }));
    }
    if (Number.isFinite(effect)) {
      plot.append(svg("rect", { class: "estimate", x: x(effect) - 4, y: y(index) - 4, width: 8, height: 8, fill: colour }));
    }
  });
  return plot;
}

// Returns the indices of a table's rows for this row's trait and gene that also pass the test.
function indicesOfGene(table, row, passes) {
  const isOfGene = (index) => table.gene[index] === rows.gene[row] && table.trait[index] === rows.trait[row];
  return indicesWhere(table, (index) => isOfGene(index) && passes(index));
}

// Returns the forest plot for the row's gene and mask. In `pooled`, p is that of the test for heterogeneity.
function forestSection(row, width) {
  const [overall] = indicesOfGene(pooled, row, (index) => pooled.mask[index] === rows.mask[row]);
  if (overall === undefined || Number.isNaN(pooled.effect[overall])) return [];
  const members = indicesWhere(groups, (index) => groups.pooled[index] === overall);
  const entries = members.map((index) => ({ name: groups.groupNames[groups.group[index]], table: groups, index }));
  entries.push({ name: "Pooled", table: pooled, index: overall });

  const noun = data.isMeta ? "study" : "group";
  const test = testName(names.test[pooled.test[overall]]);
  const ofGroups = (cell) => ({ table, index }) => table === groups && cell(index);
  const columns = [
    { title: data.isMeta ? "Study" : "Group", kind: "text", cell: ({ name }) => name },
    { title: effectTitle(), cell: ({ table, index }) => effectText(table, index) },
    { title: `${test} p`, cell: ofGroups((index) => pValue(groups.p[index]) || "not tested") },
    { title: "omnibus p", cell: ofGroups((index) => pValue(groups.omnibus_p[index])) },
    { title: "Variants", cell: ofGroups((index) => whole(groups.n_variants[index])) },
    { title: groupTitle("Carriers"), cell: ofGroups((index) => byGroup(groups, "carriers", index)) },
  ];
  const heterogeneity = pValue(pooled.p[overall]);
  const caption = [
    `Each ${noun} was analysed by itself. Its effect is for the variants that ${test} used there${maskPhrase(row)}.`,
    "The pooled effect takes the true effect to be the same in all.",
    heterogeneity && `Heterogeneity: p = ${heterogeneity}, I² = ${percent(pooled.i_squared[overall])}.`,
  ];
  const words = [nameOf("gene", row), selection.trait, chosenTrait().masks.length > 1 && nameOf("mask", row)];
  const plot = forestPlot(entries, Math.min(width, WIDEST_FOLLOW_UP), joined(words, " · "));
  return html("div", { id: "forest" },
    html("h4", {}, `In each ${noun}`),
    figure(plot, ["forest", ...words], ...caption),
    tableOf(columns, entries));
}

// Returns the plot of the row's p without each variant, for the variants whose loss raises it most.
function leaveOneOutSection(row, width) {
  const members = indicesOfGene(leaveOneOut, row, (index) =>
    leaveOneOut.test[index] === rows.test[row] &&
    (isGeneRow(row) || leaveOneOut.mask[index] === rows.mask[row]) &&
    !Number.isNaN(leaveOneOut.p[index]));
  if (!members.length || !isTested(row)) return [];

  const shown = members.sort((a, b) => leaveOneOut.p[a] - leaveOneOut.p[b]).slice(0, MOST_LEFT_OUT);
  const gene = nameOf("gene", row);
  const words = selectionWords();
  const largest = 1.05 * Math.max(1, rows.p[row], ...shown.map((index) => leaveOneOut.p[index]));
  const { plot, x, y, verticalLine } = linePlot({
    title: joined([gene, ...words], " · "),
    width: Math.min(width, WIDEST_FOLLOW_UP),
    lineNames: shown.map((index) => variantName(leaveOneOut, index)),
    xRange: [0, largest],
    ticks: roundTicks(0, largest, 5),
    tickText: decimal,
    xTitle: `${SCORE} without the variant`,
  });
  plot.append(
    verticalLine(rows.p[row], RED, { "stroke-dasharray": "5 4" }),
    dots(shown.map((member, index) => ({ x: x(leaveOneOut.p[member]), y: y(index) })), DARK, 8),
  );
  const caption = [
    `The dashed line is the ${testName(selection.test)} p with every variant, ${pValue(rows.p[row])}.`,
    `It is largest, ${pValue(leaveOneOut.p[shown[0]])}, without ${variantName(leaveOneOut, shown[0])}.`,
    shown.length < members.length && `These are the ${shown.length} of ${whole(members.length)} variants that matter most.`,
  ];
  return html("div", { id: "leave-one-out" },
    html("h4", {}, "Without each variant"),
    figure(plot, ["leave-one-out", gene, ...words], ...caption));
}
