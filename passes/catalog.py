"""Every pass, under the name that the pipeline, dumps and `graphc opt` know it by."""

from __future__ import annotations

from collections.abc import Callable

from graphc import ir
from graphc.ir.target import Target
from graphc.passes.expand_complex import expand_complex
from graphc.passes.fold_constants import fold_constants
from graphc.passes.fold_scales import fold_scales
from graphc.passes.fuse import fuse
from graphc.passes.fuse_into_pads import fuse_into_pads
from graphc.passes.group_rows import group_rows
from graphc.passes.hoist_invariants import hoist_invariants
from graphc.passes.hoist_products import hoist_products
from graphc.passes.merge_duplicates import merge_duplicates
from graphc.passes.narrow_products import narrow_products
from graphc.passes.pack_operands import pack_operands
from graphc.passes.quantize import use_bytes
from graphc.passes.remove_dead_code import remove_dead_code
from graphc.passes.simplify import simplify
from graphc.passes.sink_transposes import sink_transposes
from graphc.passes.sort_scatters import sort_scatters
from graphc.passes.split_scans import split_scans
from graphc.passes.tile_rows import tile_rows
from graphc.passes.widen_convolutions import widen_convolutions
from graphc.passes.winograd import use_winograd

Pass = Callable[[ir.Function, Target], None]

BUILT_IN: dict[str, Pass] = {
    "expand_complex": lambda function, target: expand_complex(function),
    "dce": lambda function, target: remove_dead_code(function),
    "fold": lambda function, target: fold_constants(function),
    "simplify": lambda function, target: simplify(function),
    "cse": lambda function, target: merge_duplicates(function),
    "layout": lambda function, target: sink_transposes(function),
    "scales": lambda function, target: fold_scales(function),
    "narrow": lambda function, target: narrow_products(function),
    "bytes": use_bytes,
    "winograd": use_winograd,
    "widen": widen_convolutions,
    "pack": pack_operands,
    "hoist": lambda function, target: hoist_invariants(function),
    "hoist_products": lambda function, target: hoist_products(function),
    "fuse": lambda function, target: fuse(function, not target.is_gpu),
    "pads": lambda function, target: fuse_into_pads(function),
    "tile": tile_rows,
    "sort": lambda function, target: sort_scatters(function),
    "scans": lambda function, target: split_scans(function),
    "rows": lambda function, target: group_rows(function),
}
