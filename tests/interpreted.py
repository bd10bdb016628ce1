"""Stands in for the compiler, and runs a session's functions in the reference interpreter."""

import numpy as np

from graphc import ir
from graphc.passes.remove_dead_code import remove_dead_code


class Interpreted:
    try_run = None

    def __init__(self, function, feeds=0, threads=0, placement=None):
        remove_dead_code(function)
        self.function = function

    def bind(self, keys, state, translate, lock=None):
        self.keys, self.state, self.translate = keys, state, translate
        return self

    def run(self, feeds):
        function, count = self.function, len(self.function.outputs)
        arguments = [feeds[key] for key in self.keys] + self.state
        try:
            results = [np.array(x) for x in ir.interpret(function, *arguments)]
        except ir.CheckError as failure:
            raise self.translate(failure) from None
        for position, array in zip(function.updated, results[count:], strict=True):
            arguments[position][...] = array
        return [x if x.ndim else x[()] for x in results[:count]]
