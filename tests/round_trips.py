"""With GRAPHC_TEST_ROUND_TRIPS=1, each function that a test compiles must survive as text."""

import re

from graphc import ir, trail

# Printing is slow for constants larger than this, so they become parameters of a copy.
MAX_ELEMENTS = 1000


def without_large_constants(function):
    large = [x for x in function.captures() if x.size > MAX_ELEMENTS]
    values = {x: ir.Value(x.type, x.name) for x in [*function.parameters, *large]}
    parameters, symbols = list(values.values()), {}
    nodes = [ir.core.clone(node, values, symbols) for node in function.nodes]
    results = [values.get(x, x) for x in function.results]
    return ir.Function(parameters, nodes, results, function.updated)


class RoundTrips(trail.Watcher):
    """Prints, parses and prints again, before the passes and after each one."""

    last = ""

    def reached(self, stage, product, seconds):
        if isinstance(product, ir.Function):
            text = ir.to_text(without_large_constants(product), full=True)
            if text != self.last:
                calls = dict.fromkeys(re.findall(r"@([\w.]+)", text), print)
                assert ir.to_text(ir.parse(text, calls), full=True) == text, f"after {stage}"
            self.last = text
