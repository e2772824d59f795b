// Start the page once its data is unpacked.

async function copyParagraph(button) {
  const paragraph = button.previousElementSibling;
  getSelection().selectAllChildren(paragraph);
  // Without leave to use the clipboard, the text stays selected for the reader to copy.
  await navigator.clipboard?.writeText(paragraph.textContent).then(() => (button.textContent = "Copied"), () => {});
}

document.addEventListener("click", ({ target }) => {
  const line = target.closest("tr[data-row]");
  if (line) openGene(+line.dataset.row);
  else if (target.matches("[data-save]")) savePlot(target.dataset.save);
  else if (target.matches("[data-copy]")) copyParagraph(target);
});

const ready = unpack().then(() => {
  if (data.series.length) {
    showSeries(data.series[0]);
    listTopGenes();
    showGene(data.top[0]);
  }
  startTable();
  for (const figure of document.querySelectorAll("[data-measure]")) {
    figure.append(casesAgainstControls(JSON.parse(figure.dataset.measure)));
  }
});
