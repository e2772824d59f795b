"use strict";
// The embedded data, and ways to build the page. Names only ever enter it as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { names } = data;
// Columns of typed arrays, filled by unpack(). Those of p-values hold -log10 p.
const rows = {}, genes = {}, variants = { ...data.variantText };

const INK = "#1c2530", MUTED = "#66727f", LINE = "#e4e9ef", HIT = "#c8401e", DARK = "#2b5d8c", LIGHT = "#8fb0cc";
const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

async function inflate([kind, text]) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new ARRAYS[kind](await new Response(stream).arrayBuffer());
}

async function unpack() {
  for (const [name, table] of Object.entries({ rows, genes, variants })) {
    for (const [column, packed] of Object.entries(data.packed[name])) table[column] = await inflate(packed);
  }
}

const byId = (id) => document.getElementById(id);
const range = (length) => Array.from({ length }, (_, i) => i);
const nameOf = (column, row) => names[column][rows[column][row]];
const tested = (row) => !Number.isNaN(rows.p[row]);

function rowsWhere(keep) {
  const found = [];
  for (let row = 0; row < rows.p.length; row++) if (keep(row)) found.push(row);
  return found;
}

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== undefined) node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function drawing(width, height, title) {
  const font = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12, fill: INK };
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title, ...font });
}

const label = (x, y, text, anchor = "middle", more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, text);
const upright = (x, y, text, more = {}) => label(x, y, text, "middle", { transform: `rotate(-90 ${x} ${y})`, ...more });
const rule = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, ...more });

// One path of zero-length strokes draws thousands of dots far faster than as many circles.
function dots(points, stroke, size, more = {}) {
  const d = points.map(({ x, y }) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join("");
  return svg("path", { d, stroke, "stroke-width": size, "stroke-linecap": "round", ...more });
}

// A table from columns of {title, text, cell(item), style(item)}. Those that are empty throughout are dropped.
function tableOf(columns, items) {
  const used = columns.filter((column) => items.some((item) => column.cell(item)));
  const cell = (column, item) => html("td", { class: `${column.text ?? ""} ${column.style?.(item) ?? ""}` }, column.cell(item));
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, used.map((column) => html("th", { class: column.text }, column.title)))),
    html("tbody", {}, items.map((item) => html("tr", {}, used.map((column) => cell(column, item)))))));
}

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

const orBlank = (format) => (value) => (Number.isNaN(value) ? "" : format(value));
const whole = orBlank((value) => value.toLocaleString("en-US"));
const decimal = orBlank((value) => (Math.abs(value) >= 1e5 ? value.toExponential(1) : String(+value.toPrecision(3))));
const percent = orBlank((share) => `${+(100 * share).toPrecision(3)}%`);
const pValue = orBlank((score) => {
  const p = 10 ** -score;
  return p === 0 ? "0" : p >= 0.001 ? p.toPrecision(2) : p.toExponential(1);
});
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function position(gene, withEnd) {
  const chrom = names.chrom[genes.chrom[gene]];
  if (Number.isNaN(genes.start[gene])) return chrom;
  return `${chrom}:${whole(genes.start[gene])}${withEnd ? `–${whole(genes.end[gene])}` : ""}`;
}

function carriers(row) {
  if (!data.binary[rows.trait[row]]) return counted(rows.case_carriers[row], "carrier");
  return `carriers: ${counted(rows.case_carriers[row], "case")}, ${counted(rows.control_carriers[row], "control")}`;
}
