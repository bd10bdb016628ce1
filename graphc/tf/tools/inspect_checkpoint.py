"""Printing what a checkpoint holds."""

from __future__ import annotations

from typing import Any

from graphc.tf import train


def print_tensors_in_checkpoint_file(
    file_name: Any, tensor_name: str | None, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    reader = train.NewCheckpointReader(file_name)
    if not (all_tensors or all_tensor_names or tensor_name):
        print(reader.debug_string().decode())
        return
    is_listing = all_tensors or all_tensor_names
    for name in sorted(reader.get_variable_to_shape_map()) if is_listing else [tensor_name]:
        print("tensor_name: ", name)
        if all_tensors or not is_listing:
            print(reader.get_tensor(name))
