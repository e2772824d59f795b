// Finds the genes that a search names: part of one name, a list of whole names, or regions.

const NUMBER = String.raw`\d{1,3}(?:,\d{3})+(?!\d)|\d+`;
const WORD_START = String.raw`(?<![^\s,;"'([])`;
const WORD_END = String.raw`(?![^\s,;"')\]])`;
// chr2:1,000-2,000, or the same with spaces, as in a BED file; or one position, as in 2:1500.
const REGION = new RegExp(
  String.raw`${WORD_START}([\w.]+)(?:(?::\s*|\s+)(${NUMBER})(?:\s*(?:-|–|\.\.)\s*|\s+)(${NUMBER})|:(${NUMBER}))${WORD_END}`,
  "g",
);
// A name in quotation marks, or a word. Brackets are dropped too, so that a list can be pasted from R or Python.
const WORD = /"([^"]*)"|'([^']*)'|“([^”]*)”|‘([^’]*)’|(?:\bc\(|([^\s,;"'“”‘’()[\]]+))/g;

const bareChrom = (chrom) => chrom.toLowerCase().replace(/^chr/, "").replace(/^m$/, "mt");
const lowerCaseGenes = names.gene.map((name) => name.toLowerCase());
const knownGenes = new Set(lowerCaseGenes);
// Each chromosome's spellings: that of the genotypes, and the usual one.
const chromSpellings = names.chrom.map((chrom, code) => [chrom, data.canonicalChroms[code]].map(bareChrom));

const isKnownChrom = (chrom) => chromSpellings.some((spellings) => spellings.includes(bareChrom(chrom)));
const genesWhere = (passes) => range(names.gene.length).filter(passes);

function genesInRegion(chrom, start, end) {
  const isOnChrom = chromSpellings.map((spellings) => spellings.includes(bareChrom(chrom)));
  return genesWhere((gene) => isOnChrom[genes.chrom[gene]] && genes.start[gene] <= end && genes.end[gene] >= start);
}

// Returns the query's terms, each with its `text` and either the `genes` of its region or whether it `isQuoted`.
function searchTerms(query) {
  const terms = [];
  const withoutRegions = query.replace(REGION, (text, chrom, start, end, position) => {
    const isRegion = text.includes(":") || /^chr/i.test(chrom) || isKnownChrom(chrom);
    // A window, or a set in a group file, may be named like a region.
    if (!isRegion || knownGenes.has(text.toLowerCase())) return text;
    const ends = [start ?? position, end ?? position].map((digits) => Number(digits.replaceAll(",", "")));
    terms.push({ text, genes: genesInRegion(chrom, Math.min(...ends), Math.max(...ends)) });
    return " ";
  });
  for (const [, ...parts] of withoutRegions.matchAll(WORD)) {
    const text = parts.find(Boolean)?.trim();
    if (!text) continue;
    const isChrom = /^chr/i.test(text) && isKnownChrom(text) && !knownGenes.has(text.toLowerCase());
    terms.push(isChrom ? { text, genes: genesInRegion(text, 0, Infinity) } : { text, isQuoted: !parts.at(-1) });
  }
  return terms;
}

// Returns `found`, the set of the matching genes' codes (null for an empty query), and the terms that are `missing`.
function searchGenes(query) {
  const phrase = query.trim().toLowerCase();
  if (!phrase) return { found: null, missing: [] };
  const containing = (part) => genesWhere((gene) => lowerCaseGenes[gene].includes(part));
  const terms = searchTerms(query);
  // One name, which may have spaces or brackets in it, is looked for as typed, and part of it is enough.
  if (!terms.some((term) => term.genes) && (terms.length > 1 || !terms[0]?.isQuoted)) {
    const isRegionName = phrase.includes(":") && knownGenes.has(phrase);
    const matches = isRegionName ? [] : containing(phrase);
    if (matches.length) return { found: new Set(matches), missing: [] };
  }

  // In a list, a name means that gene alone: AR doesn't bring TARDBP.
  const wanted = new Set(terms.filter((term) => !term.genes).map((term) => term.text.toLowerCase()));
  const named = genesWhere((gene) => wanted.has(lowerCaseGenes[gene]));
  const isMissing = (term) => (term.genes ? !term.genes.length : !knownGenes.has(term.text.toLowerCase()));
  return {
    found: new Set([...named, ...terms.flatMap((term) => term.genes ?? [])]),
    missing: [...new Set(terms.filter(isMissing).map((term) => term.text))],
  };
}
