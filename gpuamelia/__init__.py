"""Gene-based rare-variant association tests from a VCF."""

__version__ = "0.1.0"
