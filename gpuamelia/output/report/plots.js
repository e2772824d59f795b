// The Manhattan and QQ plots of one series, and the plots of cases against controls.

const PLOT = { height: 340, left: 52, top: 30, bottom: 296 };
const SCORE = "−log₁₀ p";
const HALO = { stroke: "white", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" };

function heightOf({ scores, heights }, score) {
  const piece = scores.length > 2 && score > scores[1] ? 1 : 0;
  const share = (score - scores[piece]) / (scores[piece + 1] - scores[piece]);
  return PLOT.bottom - (PLOT.bottom - PLOT.top) * (heights[piece] + share * (heights[piece + 1] - heights[piece]));
}

function frame(series, scale, width, title, across, up) {
  const plot = drawing(width, PLOT.height, `${title} of ${series.title}`), right = width - 8;
  const y = (score) => heightOf(scale, score), knee = scale.scores.length > 2 && scale.scores[1];
  for (const tick of scale.ticks) {
    plot.append(rule(PLOT.left, y(tick), right, y(tick), tick ? "#eef1f5" : MUTED));
    plot.append(label(PLOT.left - 7, y(tick) + 4, String(tick), "end", { fill: MUTED }));
  }
  plot.append(label(PLOT.left, 15, shortened(series.title, width / 8), "start", { "font-weight": 600 }));
  plot.append(label((PLOT.left + right) / 2, PLOT.height - 8, across));
  plot.append(upright(14, (PLOT.top + PLOT.bottom) / 2, knee ? `${up} (squeezed above ${knee})` : up));
  if (knee) plot.append(rule(PLOT.left, y(knee), right, y(knee), "#cbd3dc"));
  if (series.floor) plot.append(rule(PLOT.left, y(series.floor), right, y(series.floor), MUTED, { "stroke-dasharray": "1 3" }));
  return { plot, y, x: (share) => PLOT.left + share * (right - PLOT.left) };
}

function makeClickable(plot, points) {
  const ring = svg("circle", { r: 0, fill: "none", stroke: INK, "stroke-width": 1.5 });
  plot.append(ring);
  function nearest(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    let best, least = 12 ** 2;
    for (const point of points) {
      const distance = (point.x - at.x) ** 2 + (point.y - at.y) ** 2;
      if (distance < least) [best, least] = [point, distance];
    }
    return best;
  }
  plot.onmousemove = plot.onmouseleave = (event) => {
    const point = event.type === "mousemove" && nearest(event), row = point?.row;
    filled(ring, point ? { cx: point.x, cy: point.y, r: 6 } : { r: 0 }, []);
    plot.style.cursor = point ? "pointer" : "";
    showTip(event, point && `${nameOf("gene", row)}\np = ${pValue(rows.p[row])}\n${carriers(row)}`);
  };
  plot.onclick = (event) => {
    const point = nearest(event);
    if (point) openGene(point.row);
  };
}

function manhattan(series, members) {
  const { plot, x, y } = frame(series, series.scale, 800, "Manhattan plot", "Chromosome", SCORE);
  let taken = 0;
  for (const [name, left, right] of data.contigs) {
    const middle = x((left + right) / 2), half = 3.2 * name.length + 1;
    if (middle - half < taken) continue;
    plot.append(label(middle, PLOT.bottom + 17, name, "middle", { fill: MUTED, "font-size": 11 }));
    taken = middle + half;
  }
  const points = members
    .map((row) => ({ row, share: genes.x[rows.gene[row]], x: x(genes.x[rows.gene[row]]), y: y(rows.p[row]) }))
    .filter((point) => !Number.isNaN(point.x));
  const distinct = new Map(points.map((point) => [Math.round(point.x / 1.5) * 1000 + Math.round(point.y / 1.5), point]));
  const shades = [[], []], size = points.length > 300 ? 4.2 : 7;
  for (const point of distinct.values()) shades[data.contigs.findIndex(([, , right]) => point.share <= right) % 2].push(point);
  const hits = points.filter(({ row }) => rows.significant[row]).sort((a, b) => a.y - b.y);
  plot.append(dots(shades[0], DARK, size), dots(shades[1], LIGHT, size), dots(hits, HIT, size + 2.5));
  plot.append(rule(x(0), y(series.threshold), x(1), y(series.threshold), HIT, { "stroke-dasharray": "5 4" }));
  plot.append(...geneLabels(hits.length ? hits : [...points].sort((a, b) => a.y - b.y).slice(0, 3), x(0), x(1)));
  makeClickable(plot, points);
  return plot;
}

// Names beside the highest points, wherever they cover neither another name nor another of the points.
function geneLabels(points, left, right) {
  const boxes = points.slice(0, 200).map(({ x, y }) => [x - 3, x + 3, y]), labels = [];
  for (const { row, x, y } of points.slice(0, 30)) {
    const name = shortened(nameOf("gene", row), 24), width = 7.4 * name.length;
    const free = ([start, at]) => start > left && start + width < right && at > PLOT.top - 5 &&
      boxes.every(([from, to, level]) => Math.abs(level - at) > 10 || start > to || start + width < from);
    const beside = [[x + 7, y, "start"], [x - 7 - width, y, "end"]];
    const aside = [-11, 11].flatMap((rise) => [[x - width / 2, y + rise, "middle"], [x + 3 - width, y + rise, "end"]]);
    const place = [...beside, ...aside].find(free);
    if (!place) continue;
    const [start, at, anchor] = place, shift = { start: 0, middle: width / 2, end: width }[anchor];
    boxes.push([start, start + width, at]);
    labels.push(label(start + shift, at + 4, name, anchor, { "font-size": 11, "font-style": "italic", ...HALO }));
  }
  return labels;
}

function qq(series, members) {
  const { plot, x: along, y } = frame(series, series.qqScale, 380, "QQ plot", `Expected ${SCORE}`, `Observed ${SCORE}`);
  const right = 1.05 * Math.max(1, ...series.curves.map((curve) => curve.expected[0])), x = (score) => along(score / right);
  for (let tick = 0; tick < right; tick += right > 2 ? 1 : 0.5) {
    plot.append(label(x(tick), PLOT.bottom + 17, String(tick), "middle", { fill: MUTED }));
  }
  const [expected, low, high] = series.curves[0].band, edge = (side) => expected.map((at, i) => `${x(at)},${y(side[i])}`);
  plot.append(svg("polygon", { points: [...edge(low), ...edge(high).reverse()].join(" "), fill: LINE }));
  plot.append(rule(x(0), y(0), x(right), y(right), MUTED));
  const rowOf = new Map(members.map((row) => [rows.gene[row], row])), all = [];
  for (const [place, curve] of [...series.curves.entries()].reverse()) {
    const points = curve.gene.map((gene, i) => ({ row: rowOf.get(gene), x: x(curve.expected[i]), y: y(curve.observed[i]) }));
    const key = { x: PLOT.left + 8, y: PLOT.top + 10 + 16 * place };
    plot.append(dots([...points, key], curve.few ? LIGHT : DARK, 5.5));
    plot.append(label(key.x + 8, key.y + 4, curve.label, "start", { "font-size": 11, ...HALO }));
    all.push(...points);
  }
  makeClickable(plot, all);
  return plot;
}

function showSeries(series) {
  const members = rowsWhere((row) =>
    rows.test[row] === series.test && rows.mask[row] === series.mask && rows.trait[row] === series.trait && tested(row));
  byId("manhattan").replaceChildren(manhattan(series, members));
  byId("qq").replaceChildren(qq(series, members));
  byId("plot-notes").textContent = series.floor ? "The dotted line is the smallest p that the permutations can give." : "";

  // The test that spans the masks is offered beside each of them.
  const ofTrait = data.series.filter((other) => other.trait === series.trait);
  const spans = (other) => names.test[other.test] === "omnibus";
  const mask = (spans(series) ? ofTrait.find((other) => !spans(other)) ?? series : series).mask;
  const likeness = (other) => 2 * (other.test === series.test) + (other.mask === series.mask);
  function menu(column, choices, current) {
    const codes = [...new Set(choices.map((other) => other[column]))];
    const onchange = ({ target }) =>
      showSeries(choices.filter((other) => other[column] === +target.value).sort((a, b) => likeness(b) - likeness(a))[0]);
    return codes.length > 1 && html("select", { "aria-label": column, onchange }, codes.map((code) =>
      html("option", { value: code, selected: code === current ? "" : undefined }, names[column][code])));
  }
  const tests = ofTrait.filter((other) => other.mask === mask || spans(other)).map((other) =>
    html("button", { "aria-pressed": other === series, title: counted(other.significant, "significant gene"), onclick: () => showSeries(other) },
      names.test[other.test], other.significant && html("small", {}, whole(other.significant))));
  const menus = [menu("trait", data.series, series.trait), menu("mask", ofTrait.filter((other) => !spans(other)), mask)];
  byId("series").replaceChildren(...menus.filter(Boolean), ...tests);
}

function casesAgainstControls({ name, start, cells }) {
  const plot = drawing(340, 320, `${name} in cases against controls`);
  const x = (value) => 62 + (262 * (value - start)) / (1 - start), y = (value) => 338 - x(value);
  const step = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2].find((size) => 1 - start <= 5.01 * size);
  for (let tick = 1; tick >= start - 1e-9; tick -= step) {
    const text = percent(+tick.toFixed(3));
    plot.append(rule(x(start), y(tick), x(1), y(tick), "#eef1f5"), rule(x(tick), y(start), x(tick), y(1), "#eef1f5"));
    plot.append(label(x(start) - 7, y(tick) + 4, text, "end", { fill: MUTED }), label(x(tick) - 2, 294, text, "middle", { fill: MUTED }));
  }
  plot.append(rule(x(start), y(start), x(1), y(1), MUTED));
  for (const [controls, cases, number] of cells) {
    const weight = Math.log10(number);
    plot.append(svg("circle", { cx: x(controls), cy: y(cases), r: 2.2 + weight, fill: DARK, opacity: Math.min(0.35 + weight / 4, 0.9) }));
  }
  plot.append(label(193, 314, `${name} in controls`), upright(13, 145, `${name} in cases`));
  return plot;
}

function savePlot(id) {
  const text = new XMLSerializer().serializeToString(byId(id).firstChild);
  html("a", { href: `data:image/svg+xml,${encodeURIComponent(text)}`, download: `${id}.svg` }).click();
}
