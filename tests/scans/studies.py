"""Small studies written as files, and a scan of them."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuamelia

FORMATS = """##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
"""


def record(chrom, pos, calls, *, alt="G", qual=".", passed="PASS", info=".", keys="GT", name="."):
    return [chrom, pos, name, "A", alt, qual, passed, info, keys, *calls]


def diploid(doses):
    return np.array(["0/0", "0/1", "1/1", "./."])[doses].tolist()


def write_vcf(path, samples, records, header=""):
    contigs = "".join(f"##contig=<ID={chrom}>\n" for chrom in dict.fromkeys(str(row[0]) for row in records))
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    lines = "".join("\t".join(map(str, row)) + "\n" for row in [columns, *records])
    path.write_text(f"##fileformat=VCFv4.2\n{FORMATS}{contigs}{header}{lines}")
    return path


def convert(*command):
    """Run an outside program, and return what it prints."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def read_table(path):
    return pd.read_csv(path, sep="\t", dtype={"chrom": str})


@dataclass
class Study:
    """People S000, S001, ... with a table of phenotypes in `folder`."""

    folder: Path
    people: int = 200

    def __post_init__(self):
        self.samples = [f"S{k:03}" for k in range(self.people)]
        self.status = np.arange(self.people) % 2
        self.rng = np.random.default_rng(0)
        self.phenotypes()

    def phenotypes(self, **columns):
        table = pd.DataFrame({"IID": self.samples, "status": self.status} | columns)
        table.to_csv(self.folder / "pheno.tsv", sep="\t", index=False, na_rep="NA")

    def doses(self, variants, frequency=0.02):
        return self.rng.binomial(2, frequency, (variants, self.people))

    def carried_by(self, *people, call="0/1", others="0/0"):
        return [call if person in people else others for person in range(self.people)]

    def vcf(self, records, name="calls.vcf", header=""):
        return write_vcf(self.folder / name, self.samples, records, header)

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def scan(self, records=None, **options):
        defaults = {"pheno": self.folder / "pheno.tsv", "trait": "status", "perms": 300, "refine": False}
        defaults |= {"out": self.folder / "out", "force": True, "report": False, "threads": 1, "device": "cpu"}
        if records is not None:
            defaults["vcf"] = self.vcf(records)
        if "genes" not in options:
            defaults["window"] = 1000
        return gpuamelia.scan(**defaults | options)

    @property
    def variants(self):
        return read_table(self.folder / "out" / "variants.tsv")
