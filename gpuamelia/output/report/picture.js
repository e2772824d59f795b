// A gene's variants, evenly spaced, with tracks for carriers, z, quality and call rate, above their true positions.

const known = (text) => (text === "NA" || text === "." ? "" : text);

function variantName(variant) {
  const { chrom, pos, ref, alt, minor } = variants;
  const alleles = `${shortened(ref[variant], 12)}>${shortened(alt[variant], 12)}`;
  return `${chrom[variant]}:${pos[variant]} ${alleles}${minor[variant] === "REF" ? " (REF is minor)" : ""}`;
}

function groupsOf(binary) {
  if (!binary) return [{ key: "case", name: "everyone", colour: DARK }];
  return [{ key: "case", name: "cases", colour: HIT }, { key: "control", name: "controls", colour: DARK }];
}

function describeVariant(variant, groups) {
  const lines = groups.map(({ key, name }) => {
    const of = (column) => variants[`${key}_${column}`][variant];
    const quality = data.hasQuality ? `, quality ${percent(of("quality"))}` : "";
    return `${name}: ${counted(of("carriers"), "carrier")} of ${whole(of("called"))} called${quality}`;
  });
  const about = [known(variants.id[variant]), known(variants.consequence[variant])].join(" ").trim();
  return [variantName(variant), about, ...lines, `z = ${decimal(variants.z[variant])}`].filter(Boolean).join("\n");
}

// Bars of the share who carry each variant, so that unequal groups compare fairly. Cases go up, and controls down.
function carrierTrack({ plot, members, strong, groups, x, step, left, right }, top) {
  const reach = groups.length > 1 ? 78 : 110, base = top + reach + 14, width = Math.max(Math.min(step * 0.62, 22), 1);
  const share = (key, variant) => variants[`${key}_carriers`][variant] / variants[`${key}_called`][variant] || 0;
  const most = Math.max(...groups.flatMap(({ key }) => members.map((variant) => share(key, variant)))) || 1;
  groups.forEach(({ key, name, colour }, side) => {
    const y = (value) => base + (side ? reach : -reach) * Math.sqrt(value / most);
    for (const tick of [most, most / 4].map((value) => +value.toPrecision(1)).filter((value) => value < 1.2 * most)) {
      plot.append(rule(left, y(tick), right, y(tick), LINE), label(left - 6, y(tick) + 4, percent(tick), "end", { fill: MUTED, "font-size": 11 }));
    }
    plot.append(label(0, (base + y(most)) / 2 + 4, groups.length > 1 ? name : "carriers", "start", { fill: colour, "font-weight": 600 }));
    members.forEach((variant, place) => {
      const end = y(share(key, variant)), number = variants[`${key}_carriers`][variant];
      if (!number) return;
      plot.append(svg("rect", { x: x(place) - width / 2, y: Math.min(base, end), width, height: Math.abs(end - base), fill: colour }));
      if (step >= (strong(variant) ? 4 : 6) * String(number).length + 2) plot.append(label(x(place), end + (side ? 11 : -3), String(number), "middle", { "font-size": 10 }));
    });
  });
  plot.append(rule(left, base, right, base, INK));
  return base + (groups.length > 1 ? reach + 32 : 24);
}

function zTrack({ plot, members, strong, x, step, left, right }, top) {
  const most = Math.ceil(Math.max(3, ...members.map((variant) => Math.abs(variants.z[variant]) || 0)));
  const y = (z) => top + 32 - (32 * z) / most;
  plot.append(label(0, y(0) + 4, "z", "start", { "font-weight": 600 }));
  for (const tick of [-most, 0, most]) {
    plot.append(rule(left, y(tick), right, y(tick), tick ? LINE : MUTED), label(left - 6, y(tick) + 4, String(tick).replace("-", "−"), "end", { fill: MUTED, "font-size": 11 }));
  }
  members.forEach((variant, place) => {
    const z = variants.z[variant] || 0, colour = strong(variant) ? INK : "#9aa5b1";
    plot.append(rule(x(place), y(0), x(place), y(z), colour), dots([{ x: x(place), y: y(z) }], colour, Math.min(step + 1, 6)));
  });
  return top + 64 + 26;
}

function shareTrack({ plot, members, groups, x, step, left, right }, top, column, title) {
  const values = groups.map(({ key }) => members.map((variant) => variants[`${key}_${column}`][variant]));
  const present = values.flat().filter((value) => !Number.isNaN(value));
  if (!present.length) return top;
  const least = Math.min(Math.floor(100 * Math.min(...present)) / 100, 0.99), y = (value) => top + (30 * (1 - value)) / (1 - least);
  plot.append(label(0, top + 19, title, "start", { "font-weight": 600 }));
  for (const tick of [least, 1]) {
    plot.append(rule(left, y(tick), right, y(tick), LINE), label(left - 6, y(tick) + 4, percent(tick), "end", { fill: MUTED, "font-size": 11 }));
  }
  groups.forEach(({ colour }, side) => {
    const aside = groups.length > 1 ? (side - 0.5) * Math.min(step / 3, 5) : 0;
    const points = values[side].map((value, place) => ({ x: x(place) + aside, y: y(value) })).filter((point) => point.y);
    plot.append(dots(points, colour, Math.min(step + 1, 4.5), { opacity: 0.85 }));
  });
  return top + 30 + 24;
}

function positionTrack({ plot, members, strong, x, left, right }, top) {
  const first = members[0], last = members.at(-1), base = top + 22, { chrom, pos } = variants;
  if (chrom[first] !== chrom[last]) {
    members.forEach((variant, place) => {
      if (chrom[variant] === chrom[variant - 1] && place) return;
      plot.append(rule(x(place), top - 8, x(place), top, MUTED), label(x(place), top + 13, chrom[variant], "middle", { fill: MUTED, "font-size": 11 }));
    });
    plot.append(label(0, top + 13, "chromosome", "start", { "font-weight": 600 }));
    return top + 20;
  }
  members.forEach((variant, place) => {
    const at = left + (right - left) * (pos[last] > pos[first] ? (pos[variant] - pos[first]) / (pos[last] - pos[first]) : 0.5);
    plot.append(svg("path", { d: `M${x(place)} ${top - 10}L${at} ${base - 7}V${base}`, fill: "none", stroke: strong(variant) ? INK : "#cbd3dc" }));
  });
  plot.append(rule(left, base, right, base, MUTED, { "stroke-width": 2 }), label(0, base + 4, "position", "start", { "font-weight": 600 }));
  for (const [at, variant, anchor] of [[left, first, "start"], [right, last, "end"]]) {
    plot.append(label(at, base + 16, `${chrom[variant]}:${whole(pos[variant])}`, anchor, { fill: MUTED, "font-size": 11 }));
  }
  return base + 22;
}

function variantPicture(members, strong, binary, title) {
  const width = 920, left = 104, right = width - 4, step = (right - left) / members.length, groups = groupsOf(binary);
  const plot = drawing(width, 0, title), x = (place) => left + step * (place + 0.5);
  const layout = { plot, members, strong, groups, x, step, left, right };
  let bottom = zTrack(layout, carrierTrack(layout, 8));
  if (data.hasQuality) bottom = shareTrack(layout, bottom, "quality", "quality");
  bottom = shareTrack(layout, bottom, "rate", "call rate");
  plot.setAttribute("viewBox", `0 0 ${width} ${positionTrack(layout, bottom)}`);

  const lane = Math.min(step, 40);
  members.forEach((variant, place) => {
    const box = { x: x(place) - lane / 2, y: 0, width: lane, height: bottom - 10 };
    if (strong(variant)) plot.prepend(svg("rect", { ...box, class: "driver", fill: "#fff3d1" }));
    const onmousemove = (event) => showTip(event, describeVariant(variant, groups));
    plot.append(svg("rect", { ...box, fill: "transparent", onmousemove, onmouseleave: showTip }));
  });
  return plot;
}
