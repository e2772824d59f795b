// Draws the page from the selection, and starts it once its data is unpacked.

// What the parts above the table of every gene were last drawn for. Searching or sorting needn't redraw them.
let drawnFor = "";

function draw() {
  const focusedId = document.activeElement?.id;
  const state = JSON.stringify([selection.trait, selection.mask, selection.test, selection.gene, byId("findings").clientWidth]);
  if (state !== drawnFor) {
    drawnFor = state;
    const ranking = topRows();
    drawMenus();
    drawTraitSections();
    drawPlots();
    drawTopGenes(ranking);
    drawGene(ranking.top);
    // A section that is scrolled to must clear the bar at the top, whose height depends on the screen.
    document.documentElement.style.scrollPaddingTop = `${document.querySelector("nav").offsetHeight + 8}px`;
  }
  drawAllGenes();
  // A control that was drawn afresh takes over the keyboard's focus from the one that it replaced.
  if (focusedId) byId(focusedId)?.focus({ preventScroll: true });
}

async function copyParagraph(button) {
  const paragraph = button.previousElementSibling;
  getSelection().selectAllChildren(paragraph);
  try {
    await navigator.clipboard.writeText(paragraph.textContent);
    button.textContent = "Copied";
  } catch {
    // The browser refused. The text stays selected for the reader to copy.
  }
}

// The URL's fragment holds the selection, so a link to a section must not replace it.
function goToSection(event) {
  event.preventDefault();
  const section = byId(event.currentTarget.hash.slice(1));
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

function start() {
  for (const link of document.querySelectorAll("nav a")) link.onclick = goToSection;
  for (const button of document.querySelectorAll("[data-copy]")) button.onclick = () => copyParagraph(button);
  for (const button of document.querySelectorAll("[data-choose-trait]")) {
    button.onclick = () => choose({ trait: data.traits[button.dataset.chooseTrait].name, page: "" });
  }
  document.querySelectorAll(".scroll").forEach(hideCutNumbers);
  function drawFromUrl() {
    readSelection();
    draw();
  }
  addEventListener("popstate", drawFromUrl);
  addEventListener("resize", draw);
  drawFromUrl();
}

const ready = unpackTables().then(start);
