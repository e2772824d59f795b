"use strict";
// The data that payload.py embeds, and ways to find rows in it.

const data = JSON.parse(document.getElementById("data").textContent);
const { names } = data;
// Tables of columns. `rows` has the rows of genes.tsv and then those of results.tsv; its columns of text hold codes,
// which index `names`. Every column of p-values holds -log10 p, which is called a score.
const { rows, genes, variants, leaveOneOut, pooled, groups } = data.tables;

// The test of the rows of genes.tsv.
const OMNIBUS = "omnibus";
const ARRAY_TYPES = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

async function typedArray({ kind, bytes }) {
  const letters = atob(bytes);
  const compressed = new Uint8Array(letters.length);
  for (let index = 0; index < letters.length; index++) compressed[index] = letters.charCodeAt(index);
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("deflate"));
  return new ARRAY_TYPES[kind](await new Response(stream).arrayBuffer());
}

// Replaces each compressed column by its numbers.
async function unpackTables() {
  for (const table of Object.values(data.tables)) {
    for (const [name, column] of Object.entries(table)) {
      if (!Array.isArray(column)) table[name] = await typedArray(column);
    }
  }
}

const range = (length) => Array.from({ length }, (_, index) => index);
const nameOf = (column, row) => names[column][rows[column][row]];
const isTested = (row) => !Number.isNaN(rows.p[row]);
const isGeneRow = (row) => nameOf("test", row) === OMNIBUS;

// Orders rows from the smallest p up, with the untested last.
const byP = (a, b) => (isTested(b) ? rows.p[b] : -1) - (isTested(a) ? rows.p[a] : -1);

// Returns the indices of a table's rows that pass the test. A table that the run didn't make has none.
function indicesWhere(table, passes) {
  const found = [];
  for (let index = 0; index < (table.p?.length ?? 0); index++) {
    if (passes(index)) found.push(index);
  }
  return found;
}

const rowsByTrait = new Map();

// Returns a Map from each gene's code to its rows for the trait. The first of them is its row of genes.tsv.
function rowsByGene(traitName) {
  if (!rowsByTrait.has(traitName)) {
    const trait = names.trait.indexOf(traitName);
    const byGene = new Map();
    for (const row of indicesWhere(rows, (candidate) => rows.trait[candidate] === trait)) {
      if (!byGene.has(rows.gene[row])) byGene.set(rows.gene[row], []);
      byGene.get(rows.gene[row]).push(row);
    }
    rowsByTrait.set(traitName, byGene);
  }
  return rowsByTrait.get(traitName);
}

// Returns all the rows of this row's trait and gene.
const siblingsOf = (row) => rowsByGene(nameOf("trait", row)).get(rows.gene[row]);

// Returns the row of the same trait and gene that has this mask and test, if there is one.
function siblingWith(row, mask, test) {
  if (test === OMNIBUS) return siblingsOf(row)[0];
  return siblingsOf(row).find((other) => nameOf("test", other) === test && nameOf("mask", other) === mask);
}

// Returns the name of the test whose counts a row has. For a row of genes.tsv, that is the gene's best test.
const countedTest = (row) => (isGeneRow(row) ? names.test[rows.best_test[row]] : nameOf("test", row));
