"""Gene-based rare-variant association tests from a VCF."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuamelia.errors import GpuameliaError, InputError, OptionError, RunError
from gpuamelia.interrupts import safe_interrupts
from gpuamelia.version import VERSION

if TYPE_CHECKING:
    from gpuamelia.api import merge, scan
    from gpuamelia.gene import scan_gene
    from gpuamelia.meta_analysis.command import meta
    from gpuamelia.methods.own_tests import add_test

__version__ = VERSION
__all__ = ["GpuameliaError", "InputError", "OptionError", "RunError", "add_test", "merge", "meta", "scan", "scan_gene"]

# Imported on first use, which keeps Numba out of --help.
_MODULE_OF = {
    "scan": "api",
    "merge": "api",
    "meta": "meta_analysis.command",
    "scan_gene": "gene",
    "add_test": "methods.own_tests",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gpuamelia' has no attribute {name!r}")
    with safe_interrupts():
        return getattr(import_module(f"gpuamelia.{_MODULE_OF[name]}"), name)
