// Numbers and names as text. No value gives an empty string.

const orBlank = (format) => (value) => (value === undefined || Number.isNaN(value) ? "" : format(value));

const whole = orBlank((value) => value.toLocaleString("en-US"));
const percent = orBlank((share) => `${Number((100 * share).toPrecision(3))}%`);

const decimal = orBlank((value) => {
  if (value === Infinity) return "∞";
  const isExtreme = Math.abs(value) >= 1e5 || (value !== 0 && Math.abs(value) < 1e-3);
  return isExtreme ? value.toExponential(1) : String(Number(value.toPrecision(3)));
});

const pValue = orBlank((score) => {
  const p = Number((10 ** -score).toPrecision(2));
  if (p === 0) return "0";
  return p >= 0.001 ? p.toPrecision(2) : p.toExponential(1);
});

const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const between = (low, high) => (low && high ? `${low} to ${high}` : "");
const joined = (parts, separator) => parts.filter(Boolean).join(separator);
const unlessMissing = (text) => (text === "." ? "" : text);
const testName = (test) => data.testNames[test] ?? "";

// Returns "2.09 (1.70 to 2.55)" for a row of `rows`, `pooled` or `groups`.
function effectText(table, index) {
  const format = orBlank((value) => (Math.abs(value) >= 0.1 && Math.abs(value) < 10 ? value.toFixed(2) : decimal(value)));
  const interval = between(format(table.effect_low[index]), format(table.effect_high[index]));
  return joined([format(table.effect[index]), interval && `(${interval})`], " ");
}

// Returns "12 / 3" from the columns case_X and control_X, or "15" for a quantitative trait.
function byGroup(table, name, index, format = whole) {
  return joined([format(table[`case_${name}`][index]), format(table[`control_${name}`][index])], " / ");
}

function positionText(gene, { withEnd = false } = {}) {
  const chrom = names.chrom[genes.chrom[gene]];
  if (Number.isNaN(genes.start[gene])) return chrom;
  const start = `${chrom}:${whole(genes.start[gene])}`;
  return withEnd ? `${start}–${whole(genes.end[gene])}` : start;
}

// Returns "chr1:1234 A>G" for a row of `variants` or of `leaveOneOut`.
function variantName(table, index) {
  const alleles = `${shortened(table.ref[index], 12)}>${shortened(table.alt[index], 12)}`;
  const remark = table.minor?.[index] === "REF" ? " (REF is minor)" : "";
  return `${table.chrom[index]}:${table.pos[index]} ${alleles}${remark}`;
}

function carriersText(row) {
  if (Number.isNaN(rows.control_carriers[row])) return counted(rows.case_carriers[row], "carrier");
  return `carried by ${counted(rows.case_carriers[row], "case")} and ${counted(rows.control_carriers[row], "control")}`;
}
