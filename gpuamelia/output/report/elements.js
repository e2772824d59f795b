// Ways to build the page. Names only ever enter it as text nodes or as the values of attributes.

const INK = "#1c2530";
const MUTED = "#66727f";
const GRID = "#e4e9ef";
const RED = "#c8401e";
const DARK = "#2b5d8c";
const LIGHT = "#8fb0cc";
const TICK_STYLE = { fill: MUTED, "font-size": 11 };
const BOLD = { "font-weight": 600 };
// A white outline keeps a label legible over dots and lines.
const HALO = { stroke: "white", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" };
const SCORE = "−log₁₀ p";
const MOST_PRINTED_COLUMNS = 15; // on one line

const byId = (id) => document.getElementById(id);

// Sets a node's attributes and handlers, and returns it. An undefined attribute is skipped.
function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  return node;
}

// Replaces a node's children, and returns it. They may be nested in arrays, and false or empty ones are skipped.
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(withAttributes(document.createElement(tag), attributes), children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

// Returns an empty plot. Its units are pixels, so that its text has the same size on any screen.
function newPlot(width, height, title) {
  const font = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12, fill: INK };
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title, ...font });
}

// Returns the width at which to draw a plot that is to fill this element.
const plotWidth = (element) => Math.max(element.clientWidth, 260);

// Returns the function that takes `from` to `start` and `to` to `end`, and is linear.
const linearScale = (from, to, start, end) => (value) => start + ((end - start) * (value - from)) / (to - from || 1);

// Returns round numbers between two values, with at most `most` gaps between them.
function roundTicks(low, high, most) {
  const smallestStep = (high - low) / most || 1;
  const magnitude = 10 ** Math.floor(Math.log10(smallestStep));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= smallestStep * 0.999);
  const first = Math.ceil(low / step - 1e-9);
  const last = Math.floor(high / step + 1e-9);
  return range(last - first + 1).map((index) => (first + index) * step);
}

function label(x, y, text, anchor = "middle", style = {}) {
  return svg("text", { x, y, "text-anchor": anchor, ...style }, text);
}

const uprightLabel = (x, y, text) => label(x, y, text, "middle", { transform: `rotate(-90 ${x} ${y})` });
const line = (x1, y1, x2, y2, stroke, style = {}) => svg("line", { x1, y1, x2, y2, stroke, ...style });

// Returns a horizontal grid line and, to its left, its label.
function gridLine(left, right, y, text, colour = GRID) {
  return [line(left, y, right, y, colour), label(left - 6, y + 4, text, "end", TICK_STYLE)];
}

// One path of zero-length strokes draws thousands of dots far faster than as many circles.
function dots(points, stroke, size, style = {}) {
  const d = points.map(({ x, y }) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join("");
  return svg("path", { d, stroke, "stroke-width": size, "stroke-linecap": "round", ...style });
}

// Returns a plot with its caption and a button that saves it. The file's name is made of `nameParts`.
function figure(plot, nameParts, ...caption) {
  const name = joined(nameParts, "-").replace(/[^\p{L}\p{N}.+-]+/gu, "_");
  function save() {
    const text = new XMLSerializer().serializeToString(plot);
    html("a", { href: `data:image/svg+xml,${encodeURIComponent(text)}`, download: `${name}.svg` }).click();
  }
  const button = html("button", { class: "link save", onclick: save }, "Save as SVG");
  return html("figure", {}, plot, html("figcaption", {}, joined(caption, " "), " ", button));
}

// Returns a table of the items that scrolls sideways under its first column.
// A column has a `title` and `cell(item)`, and may have a `kind` of cell, `isHit(item)` and `heading()`.
function tableOf(columns, items) {
  const heading = (column) => column.heading?.() ?? html("th", { class: column.kind }, column.title);
  const cell = (column, item) =>
    html("td", { class: joined([column.kind, column.isHit?.(item) && "hit"], " ") }, column.cell(item));
  const head = html("thead", {}, html("tr", {}, columns.map(heading)));
  const body = html("tbody", {}, items.map((item) => html("tr", {}, columns.map((column) => cell(column, item)))));
  const printing = { class: columns.length > MOST_PRINTED_COLUMNS ? "folded" : "", style: `--columns: ${columns.length}` };
  const frame = html("div", { class: "scroll" }, html("table", printing, head, body));
  hideCutNumbers(frame);
  return frame;
}

// Hides a number while the frame's edge cuts it, as 1.3e-13 would then read 1.3e-1.
function hideCutNumbers(frame) {
  const wholeShare = 0.97; // The rest is the cell's padding.
  function mark(entries) {
    for (const { target, intersectionRatio } of entries) target.classList.toggle("cut", intersectionRatio < wholeShare);
  }
  const observer = new IntersectionObserver(mark, { root: frame, threshold: wholeShare });
  for (const cell of frame.querySelectorAll("td:not(.text)")) observer.observe(cell);
}

// Returns the columns in which some item has a value.
const usedColumns = (columns, items) => columns.filter((column) => column && items.some((item) => column.cell(item)));

// Shows the text beside the pointer, or hides the tip if there is none.
function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}
