// The Manhattan and QQ plots of the chosen trait, mask and test.

const PLOT = { height: 340, left: 48, top: 30, bottom: 296 };
const MOST_GENE_LABELS = 30;

// Returns the function from a score to its height in the plot. scale.py makes the scale.
function scoreScale({ scores, heights }) {
  const toPixels = linearScale(0, 1, PLOT.bottom, PLOT.top);
  return (score) => {
    const piece = scores.length > 2 && score > scores[1] ? 1 : 0;
    return toPixels(linearScale(scores[piece], scores[piece + 1], heights[piece], heights[piece + 1])(score));
  };
}

// Returns a plot with its titles and its axis of scores, and the function `y` that places a score on it.
function scorePlot({ kind, width, scale, floor, xTitle, yTitle }) {
  const title = selectionWords().join(" · ");
  const plot = newPlot(width, PLOT.height, `${kind} of ${title}`);
  const right = width - 8;
  const y = scoreScale(scale);
  const knee = scale.scores.length > 2 && scale.scores[1];
  plot.append(
    ...scale.ticks.flatMap((tick) => gridLine(PLOT.left, right, y(tick), String(tick), tick ? "#eef1f5" : MUTED)),
    label(PLOT.left, 15, shortened(title, Math.floor((right - PLOT.left) / 6.5)), "start", BOLD),
    label((PLOT.left + right) / 2, PLOT.height - 8, xTitle),
    uprightLabel(12, (PLOT.top + PLOT.bottom) / 2, knee ? `${yTitle} (squeezed above ${knee})` : yTitle),
  );
  if (knee) plot.append(line(PLOT.left, y(knee), right, y(knee), "#cbd3dc"));
  if (floor) plot.append(line(PLOT.left, y(floor), right, y(floor), MUTED, { "stroke-dasharray": "1 3" }));
  return { plot, right, y };
}

// Makes the point nearest the pointer show its gene, and open it on a click.
function makeClickable(plot, points) {
  const ring = svg("circle", { r: 0, fill: "none", stroke: INK, "stroke-width": 1.5 });
  plot.append(ring);
  function nearestPoint(event) {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    let nearest;
    let leastDistance = 12;
    for (const point of points) {
      const distance = Math.hypot(point.x - pointer.x, point.y - pointer.y);
      if (distance < leastDistance) {
        nearest = point;
        leastDistance = distance;
      }
    }
    return nearest;
  }
  function highlight(event, point) {
    withAttributes(ring, point ? { cx: point.x, cy: point.y, r: 6 } : { r: 0 });
    plot.style.cursor = point ? "pointer" : "";
    showTip(event, point && `${nameOf("gene", point.row)}\np = ${pValue(rows.p[point.row])}\n${carriersText(point.row)}`);
  }
  plot.onmousemove = (event) => highlight(event, nearestPoint(event));
  plot.onmouseleave = (event) => highlight(event, undefined);
  plot.onclick = (event) => {
    const point = nearestPoint(event);
    if (point) openGene(point.row);
  };
}

// Returns the names of the contigs, less any that would run into the one before.
function contigLabels(x) {
  const labels = [];
  let freeFrom = 0;
  for (const [name, left, right] of data.contigs) {
    const middle = x((left + right) / 2);
    const halfWidth = 3.2 * name.length + 1;
    if (middle - halfWidth < freeFrom) continue;
    labels.push(label(middle, PLOT.bottom + 17, name, "middle", TICK_STYLE));
    freeFrom = middle + halfWidth;
  }
  return labels;
}

// Returns names beside the points, the highest first, wherever they cover neither another name nor one of the points.
function geneLabels(points, right) {
  const taken = points.slice(0, 200).map(({ x, y }) => ({ start: x - 3, end: x + 3, y }));
  const labels = [];
  for (const { row, x, y } of points.slice(0, MOST_GENE_LABELS)) {
    const name = shortened(nameOf("gene", row), 24);
    const width = 7.4 * name.length;
    const box = (start, height, anchor) => ({ start, end: start + width, y: height, anchor });
    const isApart = (a, b) => Math.abs(a.y - b.y) > 10 || a.start > b.end || a.end < b.start;
    const isFree = (spot) =>
      spot.start > PLOT.left && spot.end < right && spot.y > PLOT.top - 5 && taken.every((other) => isApart(spot, other));
    const spot = [
      box(x + 7, y, "start"),
      box(x - 7 - width, y, "end"),
      ...[y - 11, y + 11].flatMap((height) =>
        [box(x - width / 2, height, "middle"), box(x + 3 - width, height, "end"), box(x - 3, height, "start")]),
    ].find(isFree);
    if (!spot) continue;
    taken.push(spot);
    const anchorX = { start: spot.start, middle: spot.start + width / 2, end: spot.end }[spot.anchor];
    labels.push(label(anchorX, spot.y + 4, name, spot.anchor, { "font-size": 11, "font-style": "italic", ...HALO }));
  }
  return labels;
}

function manhattanPlot(series, width) {
  const { scale, floor, threshold } = series;
  const { plot, right, y } = scorePlot({ kind: "Manhattan plot", width, scale, floor, xTitle: "Chromosome", yTitle: SCORE });
  const x = linearScale(0, 1, PLOT.left, right);
  const points = chosenRows()
    .filter((row) => isTested(row) && !Number.isNaN(genes.x[rows.gene[row]]))
    .sort(byP)
    .map((row) => ({ row, x: x(genes.x[rows.gene[row]]), y: y(rows.p[row]) }));

  // Of the dots in one small square, one is enough. Neighbouring contigs take turns at two shades.
  const distinct = new Map(points.map((point) => [Math.round(point.x / 1.5) * 1000 + Math.round(point.y / 1.5), point]));
  const shades = [[], []];
  for (const point of distinct.values()) {
    const contig = data.contigs.findIndex(([, , end]) => point.x <= x(end));
    shades[contig % 2].push(point);
  }
  const significant = points.filter(({ row }) => rows.significant[row]);
  const size = points.length > 300 ? 4.2 : 7;
  plot.append(
    ...contigLabels(x),
    dots(shades[0], DARK, size),
    dots(shades[1], LIGHT, size),
    dots(significant, RED, size + 2.5),
    line(PLOT.left, y(threshold), right, y(threshold), RED, { "stroke-dasharray": "5 4" }),
    ...geneLabels(significant.length ? significant : points.slice(0, 3), right),
  );
  makeClickable(plot, points);
  return plot;
}

function qqPlot({ qqScale, floor, curves }, width) {
  const titles = { xTitle: `Expected ${SCORE}`, yTitle: `Observed ${SCORE}` };
  const { plot, right, y } = scorePlot({ kind: "QQ plot", width, scale: qqScale, floor, ...titles });
  const largest = 1.05 * Math.max(1, ...curves.map((curve) => curve.expected[0]));
  const x = linearScale(0, largest, PLOT.left, right);
  const [expected, low, high] = curves[0].band;
  const edge = (scores) => expected.map((score, index) => `${x(score)},${y(scores[index])}`);
  plot.append(
    ...roundTicks(0, largest, 5).map((tick) => label(x(tick), PLOT.bottom + 17, decimal(tick), "middle", TICK_STYLE)),
    svg("polygon", { points: [...edge(low), ...edge(high).reverse()].join(" "), fill: GRID }),
    line(x(0), y(0), x(largest), y(largest), MUTED),
  );
  const pointsByCurve = curves.map((curve) =>
    curve.rows.map((row, index) => ({ row, x: x(curve.expected[index]), y: y(curve.observed[index]) })));
  // The first curve matters most, so it is drawn last.
  for (const index of range(curves.length).reverse()) {
    const key = { x: PLOT.left + 8, y: PLOT.top + 10 + 16 * index };
    plot.append(
      dots([...pointsByCurve[index], key], curves[index].fewCarriers ? LIGHT : DARK, 5.5),
      label(key.x + 8, key.y + 4, curves[index].label, "start", { "font-size": 11, ...HALO }),
    );
  }
  makeClickable(plot, pointsByCurve.flat());
  return plot;
}

function drawPlots() {
  const series = seriesOf(selection.test);
  const hasSeveralMasks = chosenTrait().masks.length > 1;
  let remark = "";
  if (!series) remark = "No gene could be tested with these choices.";
  else if (selection.test !== OMNIBUS) {
    remark = `These are the p-values of one test${hasSeveralMasks ? " and mask" : ""}, adjusted for the genes alone. ` +
      "The headline counts genes by the omnibus p, which also allows for trying several.";
  } else if (selection.mask && hasSeveralMasks) {
    remark = "The omnibus p is over the masks together. The chosen mask applies to the gene's variants below, " +
      "and to each test's column in All results.";
  }
  byId("plot-remark").textContent = remark;
  byId("plots").hidden = !series;
  if (!series) return;

  const manhattan = byId("manhattan");
  fill(manhattan, figure(
    manhattanPlot(series, plotWidth(manhattan)),
    ["manhattan", ...selectionWords()],
    "Red genes are significant by Holm's method, and the dashed line is Bonferroni's threshold.",
    series.floor && "The dotted line is the smallest p that the permutations can give.",
    "Click a gene to open it.",
  ));
  const qq = byId("qq");
  fill(qq, figure(
    qqPlot(series, plotWidth(qq)),
    ["qq", ...selectionWords()],
    "Genes with few carriers have few possible p-values, so they are ranked apart and may lie below the diagonal.",
    "The band is the first group's 95% null range.",
  ));
}
