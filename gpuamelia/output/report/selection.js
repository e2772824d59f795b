// What the reader has chosen. Every part of the page is drawn from it, and it is kept in the URL's fragment, so that
// reloading, going back and sharing a link all keep it.

// All the values are text, and an empty one is the default.
const selection = {
  trait: "",
  test: "",
  mask: "", // Empty stands for each gene's best mask, which goes only with the omnibus test.
  gene: "", // Empty stands for the top gene.
  search: "",
  significantOnly: "",
  sort: "", // a column's id
  reversed: "",
  page: "",
};

const chosenTrait = () => data.traits.find((trait) => trait.name === selection.trait);

// Returns the plotted series of the chosen trait for a test, if it tested any gene in the chosen mask.
function seriesOf(test) {
  return chosenTrait().series.find((series) => series.test === test && (test === OMNIBUS || series.mask === selection.mask));
}

// Returns the chosen trait's row for each gene, in the chosen test and mask, in genome order.
function chosenRows() {
  return [...rowsByGene(selection.trait).values()]
    .map(([geneRow]) => siblingWith(geneRow, selection.mask, selection.test))
    .filter((row) => row !== undefined);
}

// Returns the words that name what is plotted, for titles and file names.
function selectionWords() {
  const hasOwnMask = selection.test !== OMNIBUS && chosenTrait().masks.length > 1;
  return [selection.trait, hasOwnMask && selection.mask, testName(selection.test)].filter(Boolean);
}

// Replaces any choice that this report, or the chosen trait, doesn't have.
function mendSelection() {
  if (!chosenTrait()) selection.trait = data.traits[0].name;
  const { tests, masks } = chosenTrait();
  const byGene = rowsByGene(selection.trait);
  if (!tests.includes(selection.test)) selection.test = OMNIBUS;
  if (!byGene.has(names.gene.indexOf(selection.gene))) selection.gene = "";
  if (!masks.includes(selection.mask)) selection.mask = "";
  if (!selection.mask && selection.test !== OMNIBUS) {
    const [geneRow] = byGene.get(names.gene.indexOf(selection.gene)) ?? [];
    selection.mask = nameOf("mask", geneRow) || masks[0];
  }
}

function readSelection() {
  const stored = new URLSearchParams(location.hash.slice(1));
  for (const name of Object.keys(selection)) selection[name] = stored.get(name) ?? "";
  mendSelection();
}

// Applies the changes and redraws. With `replace`, as for each letter of a search, Back skips the earlier state.
function choose(changes, { replace = false } = {}) {
  Object.assign(selection, changes);
  mendSelection();
  const fragment = `#${new URLSearchParams(Object.entries(selection).filter(([, value]) => value))}`;
  draw();
  if (replace || fragment === location.hash) history.replaceState(null, "", fragment);
  else history.pushState(null, "", fragment);
}

// Fills the menus of the bar at the top. They are never replaced, so they keep the keyboard's focus.
function drawMenus() {
  const { tests, masks } = chosenTrait();
  function drawMenu(name, choices, isShown) {
    const menu = byId(`choose-${name}`);
    fill(menu, choices.map(([value, text]) => html("option", { value }, text)));
    menu.value = selection[name];
    menu.closest("label").hidden = !isShown;
    menu.onchange = () => choose({ [name]: menu.value, page: "" });
  }
  function testChoice(test) {
    const name = test === OMNIBUS ? "all (omnibus)" : testName(test);
    const series = seriesOf(test) ?? (masks.length === 1 && chosenTrait().series.find((other) => other.test === test));
    return [test, series?.significant ? `${name}: ${whole(series.significant)} significant` : name];
  }
  const bestMask = selection.test === OMNIBUS ? [["", "each gene's best"]] : [];
  drawMenu("trait", data.traits.map(({ name }) => [name, name]), data.traits.length > 1);
  drawMenu("test", tests.map(testChoice), true);
  drawMenu("mask", [...bestMask, ...masks.map((mask) => [mask, mask])], masks.length > 1);
}
