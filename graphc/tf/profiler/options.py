"""What a profile counts and shows."""

from __future__ import annotations

import copy
from typing import Any, Self

# Stands beside an op's own type, for `account_type_regexes`.
TRAINABLE = "_trainable_variables"
DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["min_bytes", "min_micros", "min_params", "min_float_ops"], 0),
    **{f"{x}_regexes": [".*"] for x in ("account_type", "start_name", "show_name")},
    **{f"{x}_regexes": [] for x in ("trim_name", "hide_name")},
    "min_occurrence": 0,
    "max_depth": 100,
    "order_by": "name",
    "account_displayed_op_only": False,
    "select": ["micros"],
    "step": -1,
    "output": "stdout",
}


def _preset(**changes: Any) -> dict[str, Any]:
    return (
        copy.deepcopy(DEFAULTS) | {"max_depth": 10000, "account_displayed_op_only": True} | changes
    )


class ProfileOptionBuilder:
    def __init__(self, options: dict[str, Any] | None = None) -> None:
        self._options = copy.deepcopy(DEFAULTS if options is None else options)

    @staticmethod
    def trainable_variables_parameter() -> dict[str, Any]:
        return _preset(account_type_regexes=[TRAINABLE], select=["params"])

    @staticmethod
    def float_operation() -> dict[str, Any]:
        return _preset(min_float_ops=1, order_by="float_ops", select=["float_ops"])

    @staticmethod
    def time_and_memory(*args: Any, **kwargs: Any) -> dict[str, Any]:
        raise unmeasured("time_and_memory")

    def build(self) -> dict[str, Any]:
        return copy.deepcopy(self._options)

    def _with(self, **changes: Any) -> Self:
        self._options.update({key: copy.copy(x) for key, x in changes.items() if x is not None})
        return self

    def with_max_depth(self, max_depth: int) -> Self:
        return self._with(max_depth=max_depth)

    def with_min_parameters(self, min_params: int) -> Self:
        return self._with(min_params=min_params)

    def with_min_float_operations(self, min_float_ops: int) -> Self:
        return self._with(min_float_ops=min_float_ops)

    def with_min_occurrence(self, min_occurrence: int) -> Self:
        return self._with(min_occurrence=min_occurrence)

    def with_accounted_types(self, account_type_regexes: list[str]) -> Self:
        return self._with(account_type_regexes=account_type_regexes)

    def with_node_names(
        self,
        start_name_regexes: list[str] | None = None,
        show_name_regexes: list[str] | None = None,
        hide_name_regexes: list[str] | None = None,
        trim_name_regexes: list[str] | None = None,
    ) -> Self:
        return self._with(
            start_name_regexes=start_name_regexes,
            show_name_regexes=show_name_regexes,
            hide_name_regexes=hide_name_regexes,
            trim_name_regexes=trim_name_regexes,
        )

    def account_displayed_op_only(self, is_true: bool) -> Self:
        return self._with(account_displayed_op_only=is_true)

    def with_empty_output(self) -> Self:
        return self._with(output="none")

    def with_stdout_output(self) -> Self:
        return self._with(output="stdout")

    def with_file_output(self, outfile: Any) -> Self:
        return self._with(output=f"file:outfile={outfile}")

    def order_by(self, attribute: str) -> Self:
        return self._with(order_by=attribute)

    def select(self, attributes: list[str]) -> Self:
        return self._with(select=attributes)

    def with_step(self, step: int) -> Self:
        return self._with(step=step)


def unmeasured(what: str) -> NotImplementedError:
    return NotImplementedError(
        f"{what}: tf.profiler counts parameters and float operations, by scope or by op. "
        "Ops are fused, so they have no time or memory of their own: `graphc profile` times kernels."
    )
