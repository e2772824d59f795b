// A gene's variants, evenly spaced, with tracks for carriers, z, quality and call rate, above their true positions.
// Each track draws itself from `top` down, and returns where the next one starts.

const isDriver = (variant) => variants.p[variant] > -Math.log10(data.driverLevel);

// A quantitative trait's counts are in the cases' columns.
function groupsOfPeople() {
  if (!chosenTrait().binary) return [{ key: "case", name: "carriers", colour: DARK }];
  return [{ key: "case", name: "cases", colour: RED }, { key: "control", name: "controls", colour: DARK }];
}

function describeVariant(variant) {
  const counts = groupsOfPeople().map(({ key, name }) => {
    const value = (column) => variants[`${key}_${column}`][variant];
    const quality = data.hasQuality ? `, quality ${percent(value("quality"))}` : "";
    return `${name}: ${whole(value("carriers"))} of ${whole(value("called"))} called${quality}`;
  });
  const annotation = joined([variants.id[variant], variants.consequence[variant]].map(unlessMissing), " ");
  const evidence = `z = ${decimal(variants.z[variant])}, p = ${pValue(variants.p[variant])}`;
  return joined([variantName(variants, variant), annotation, ...counts, evidence], "\n");
}

const trackTitle = (y, text, colour = INK) => label(0, y + 4, text, "start", { ...BOLD, fill: colour });

// Bars of the share who carry each variant, so that unequal groups compare fairly. Cases go up, and controls down.
function carrierTrack({ plot, members, x, step, left, right }, top) {
  const people = groupsOfPeople();
  const reach = people.length > 1 ? 78 : 110;
  const base = top + reach + 14;
  const width = Math.max(Math.min(step * 0.62, 22), 1);
  const shareOf = (key, variant) => variants[`${key}_carriers`][variant] / variants[`${key}_called`][variant] || 0;
  const largest = Math.max(...people.flatMap(({ key }) => members.map((variant) => shareOf(key, variant)))) || 1;
  const ticks = [largest, largest / 4].map((share) => Number(share.toPrecision(1))).filter((share) => share < 1.2 * largest);

  people.forEach(({ key, name, colour }, side) => {
    const direction = side === 0 ? -1 : 1;
    const y = (share) => base + direction * reach * Math.sqrt(share / largest);
    plot.append(...ticks.flatMap((tick) => gridLine(left, right, y(tick), percent(tick))));
    plot.append(trackTitle(base + direction * 14, name, colour));
    members.forEach((variant, index) => {
      const carriers = variants[`${key}_carriers`][variant];
      if (!carriers) return;
      const end = y(shareOf(key, variant));
      const bar = { x: x(index) - width / 2, y: Math.min(base, end), width, height: Math.abs(end - base) };
      plot.append(svg("rect", { ...bar, fill: colour }));
      const hasRoom = step >= (isDriver(variant) ? 4 : 6) * String(carriers).length + 2;
      if (hasRoom) plot.append(label(x(index), end + (side === 0 ? -3 : 11), String(carriers), "middle", { "font-size": 10 }));
    });
  });
  plot.append(line(left, base, right, base, INK));
  return base + (people.length > 1 ? reach + 32 : 24);
}

function zTrack({ plot, members, x, step, left, right }, top) {
  const zOf = (variant) => variants.z[variant] || 0;
  const largest = Math.ceil(Math.max(3, ...members.map((variant) => Math.abs(zOf(variant)))));
  const y = linearScale(largest, -largest, top, top + 64);
  plot.append(trackTitle(y(0), "z"));
  for (const tick of [-largest, 0, largest]) {
    plot.append(...gridLine(left, right, y(tick), String(tick).replace("-", "−"), tick ? GRID : MUTED));
  }
  members.forEach((variant, index) => {
    const tip = { x: x(index), y: y(zOf(variant)) };
    const colour = isDriver(variant) ? INK : "#9aa5b1";
    plot.append(line(tip.x, y(0), tip.x, tip.y, colour), dots([tip], colour, Math.min(step + 1, 6)));
  });
  return top + 90;
}

// Dots for each group's call rate or quality, on an axis that ends at 100%.
function shareTrack({ plot, members, x, step, left, right }, top, column, title) {
  const people = groupsOfPeople();
  const valuesByGroup = people.map(({ key }) => members.map((variant) => variants[`${key}_${column}`][variant]));
  const known = valuesByGroup.flat().filter((value) => !Number.isNaN(value));
  if (!known.length) return top;
  const least = Math.min(Math.floor(100 * Math.min(...known)) / 100, 0.99);
  const y = linearScale(1, least, top, top + 30);
  plot.append(trackTitle(top + 15, title), ...[least, 1].flatMap((tick) => gridLine(left, right, y(tick), percent(tick))));
  people.forEach(({ colour }, side) => {
    const shift = people.length > 1 ? (side - 0.5) * Math.min(step / 3, 5) : 0;
    const points = valuesByGroup[side].map((value, index) => ({ x: x(index) + shift, y: y(value) }));
    plot.append(dots(points.filter((point) => !Number.isNaN(point.y)), colour, Math.min(step + 1, 4.5), { opacity: 0.85 }));
  });
  return top + 54;
}

// For a set on several chromosomes: where each one starts.
function chromosomeTrack({ plot, members, x }, top) {
  let freeFrom = 0;
  members.forEach((variant, index) => {
    const chrom = variants.chrom[variant];
    if (index > 0 && chrom === variants.chrom[members[index - 1]]) return;
    plot.append(line(x(index), top - 8, x(index), top, MUTED));
    if (x(index) < freeFrom) return;
    plot.append(label(x(index), top + 13, chrom, "middle", TICK_STYLE));
    freeFrom = x(index) + 7 * chrom.length + 2;
  });
  plot.append(trackTitle(top + 9, "chrom"));
  return top + 20;
}

// Lines from each variant's column to its true position.
function positionTrack({ plot, members, x, left, right }, top) {
  const first = members[0];
  const last = members[members.length - 1];
  const base = top + 22;
  const along = linearScale(variants.pos[first], variants.pos[last], left, right);
  members.forEach((variant, index) => {
    const d = `M${x(index)} ${top - 10}L${along(variants.pos[variant])} ${base - 7}V${base}`;
    plot.append(svg("path", { d, fill: "none", stroke: isDriver(variant) ? INK : "#cbd3dc" }));
  });
  plot.append(
    line(left, base, right, base, MUTED, { "stroke-width": 2 }),
    trackTitle(base, "position"),
    label(left, base + 16, `${variants.chrom[first]}:${whole(variants.pos[first])}`, "start", TICK_STYLE),
    label(right, base + 16, whole(variants.pos[last]), "end", TICK_STYLE),
  );
  return base + 22;
}

// `members` are indices of `variants`, in genome order.
function variantPicture(members, width, title) {
  const plot = newPlot(width, 0, title);
  const left = width < 500 ? 66 : 96;
  const right = width - 4;
  const step = (right - left) / members.length;
  const x = (index) => left + step * (index + 0.5);
  const layout = { plot, members, x, step, left, right };

  plot.append(label(0, 12, shortened(title, Math.floor(width / 6.5)), "start", BOLD));
  let bottom = carrierTrack(layout, 22);
  bottom = zTrack(layout, bottom);
  if (data.hasQuality) bottom = shareTrack(layout, bottom, "quality", "quality");
  bottom = shareTrack(layout, bottom, "rate", "call rate");
  const hasOneChromosome = new Set(members.map((variant) => variants.chrom[variant])).size === 1;
  const height = hasOneChromosome ? positionTrack(layout, bottom) : chromosomeTrack(layout, bottom);
  plot.setAttribute("viewBox", `0 0 ${width} ${height}`);

  const laneWidth = Math.min(step, 40);
  members.forEach((variant, index) => {
    const lane = { x: x(index) - laneWidth / 2, y: 20, width: laneWidth, height: bottom - 30 };
    if (isDriver(variant)) plot.prepend(svg("rect", { ...lane, class: "driver", fill: "#fff3d1" }));
    const onmousemove = (event) => showTip(event, describeVariant(variant));
    plot.append(svg("rect", { ...lane, "fill-opacity": 0, onmousemove, onmouseleave: showTip }));
  });
  return plot;
}
