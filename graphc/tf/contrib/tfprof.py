"""`tf.contrib.tfprof`: `tf.profiler` as it was spelt before 1.3."""

from __future__ import annotations

import sys
from typing import Any

from graphc.tf.profiler import ProfileOptionBuilder, profile

model_analyzer = sys.modules[__name__]
TRAINABLE_VARS_PARAMS_STAT_OPTIONS = ProfileOptionBuilder.trainable_variables_parameter()
FLOAT_OPS_OPTIONS = ProfileOptionBuilder.float_operation()


def print_model_analysis(
    graph: Any,
    run_meta: Any = None,
    op_log: Any = None,
    tfprof_cmd: str = "scope",
    tfprof_options: Any = None,
) -> Any:
    if tfprof_options and (path := tfprof_options.get("dump_to_file")):
        tfprof_options = ProfileOptionBuilder(tfprof_options).with_file_output(path).build()
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)
