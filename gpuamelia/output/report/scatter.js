// The plots of the study itself: calls in cases against controls, and ancestry. Their points are cells of a grid.

const WIDEST_SCATTER = 400;

// Returns a square plot with both axes, and the functions `x` and `y` that place a value on it.
function scatterPlot({ title, width, xRange, yRange, xTitle, yTitle, format }) {
  const left = 62;
  const right = width - 16;
  const top = 24;
  const bottom = top + right - left;
  const plot = newPlot(width, bottom + 44, title);
  const x = linearScale(...xRange, left, right);
  const y = linearScale(...yRange, bottom, top);
  for (const tick of roundTicks(...xRange, 5)) {
    plot.append(line(x(tick), top, x(tick), bottom, "#eef1f5"), label(x(tick), bottom + 17, format(tick), "middle", TICK_STYLE));
  }
  plot.append(
    ...roundTicks(...yRange, 5).flatMap((tick) => gridLine(left, right, y(tick), format(tick), "#eef1f5")),
    label((left + right) / 2, bottom + 37, xTitle),
    uprightLabel(12, (top + bottom) / 2, yTitle),
  );
  return { plot, x, y };
}

// The measure is a CallMeasure of calls.py.
function callFigure({ name, axis_start: start, cells }, width) {
  const { plot, x, y } = scatterPlot({
    title: `${name} in cases against controls`,
    width,
    xRange: [start, 1],
    yRange: [start, 1],
    xTitle: `${name} in controls`,
    yTitle: `${name} in cases`,
    format: percent,
  });
  plot.append(line(x(start), y(start), x(1), y(1), MUTED));
  for (const [controls, cases, count] of cells) {
    const weight = Math.log10(count);
    const opacity = Math.min(0.35 + weight / 4, 0.9);
    plot.append(svg("circle", { cx: x(controls), cy: y(cases), r: 2.2 + weight, fill: DARK, opacity }));
  }
  return figure(plot, [name.toLowerCase().replace(" ", "-"), selection.trait]);
}

// Returns a colour that runs from blue, at 0, through grey to red, at 1.
function shareColour(share) {
  const grey = [165, 172, 181];
  const end = share > 0.5 ? [200, 64, 30] : [43, 93, 140];
  const strength = Math.abs(2 * share - 1);
  return `rgb(${grey.map((channel, index) => Math.round(channel + strength * (end[index] - channel)))})`;
}

function ancestryFigure(grid, width) {
  const { plot, x, y } = scatterPlot({
    title: "Ancestry components",
    width,
    xRange: grid.x_range,
    yRange: grid.y_range,
    xTitle: grid.x,
    yTitle: grid.y,
    format: decimal,
  });
  const centre = ([low, high], bin) => low + ((bin + 0.5) * (high - low)) / grid.bins;
  const [first, second] = grid.counts;
  const [firstTotal, secondTotal] = grid.counts.map((counts) => counts.reduce((sum, count) => sum + count, 0) || 1);
  const fullest = Math.max(...first.map((count, cell) => count + second[cell]));
  first.forEach((count, cell) => {
    // Each group counts as a share of its own size, so that a balanced cell is grey even in an unbalanced study.
    const share = count / firstTotal / (count / firstTotal + second[cell] / secondTotal);
    plot.append(svg("circle", {
      cx: x(centre(grid.x_range, grid.column[cell])),
      cy: y(centre(grid.y_range, grid.row[cell])),
      r: Math.max(7 * Math.sqrt((count + second[cell]) / fullest), 1.8),
      fill: shareColour(share),
      opacity: 0.85,
    }));
  });
  plot.append(
    label(62, 13, `● more ${grid.groups[0]}`, "start", { fill: RED }),
    label(width - 16, 13, `● more ${grid.groups[1]}`, "end", { fill: DARK }),
  );
  return figure(plot, ["ancestry", selection.trait], "A dot's area is its number of people. Grey has the study's own mix.");
}

// Shows the parts of the page that are about the chosen trait, and draws their plots.
function drawTraitSections() {
  const trait = chosenTrait();
  const index = data.traits.indexOf(trait);
  for (const part of document.querySelectorAll("[data-trait]")) part.hidden = Number(part.dataset.trait) !== index;
  const widthOf = (holder) => Math.min(plotWidth(holder), WIDEST_SCATTER);
  document.querySelectorAll(`[data-trait="${index}"] .call-plot`).forEach((holder, measure) => {
    fill(holder, callFigure(trait.calls[measure], widthOf(holder)));
  });
  const holder = document.querySelector(`[data-trait="${index}"] .ancestry-plot`);
  if (holder) fill(holder, ancestryFigure(trait.ancestry, widthOf(holder)));
}
