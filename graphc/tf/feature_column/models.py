"""What is built from a set of columns: an input layer, a linear model, a spec for parsing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, debugging, initializers, math
from graphc.tf.feature_column.base import Features, checked_columns, merged_specs
from graphc.tf.feature_column.categorical import CategoricalColumn
from graphc.tf.feature_column.dense import DenseColumn
from graphc.tf.variables import get_variable, variable_scope
from graphc.tf.variables.partitioned import parts_of

Record = dict[Any, Any] | None


def make_parse_example_spec(feature_columns: Iterable[Any]) -> dict[str, Any]:
    return merged_specs(checked_columns(x)[0].parse_example_spec for x in feature_columns)


def variable_maker(collections: Any, are_trainable: bool) -> Callable[..., Any]:
    keys = list({*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES})

    def make(name: str, shape: Any, dtype: Any, initializer: Any, trainable: bool = True) -> Any:
        return get_variable(
            name, shape, dtype, initializer, None, trainable and are_trainable, keys
        )

    return make


def check_dense(columns: Sequence[Any], are_sequences: bool = False) -> None:
    for column in columns:
        if not isinstance(column, DenseColumn):
            raise ValueError(
                f"{column.name!r} is not a dense column. Wrap a categorical column with "
                "embedding_column or indicator_column."
            )
        if column.is_sequence != are_sequences:
            raise ValueError(
                f"{column.name!r} is {'a' if column.is_sequence else 'no'} sequence column. "
                "Those, and only those, go to SequenceFeatures or sequence_input_layer."
            )


def make_tables(columns: Sequence[Any], make_variable: Any, cols_to_vars: Record) -> list[Any]:
    tables = []
    for column in columns:
        with variable_scope(None, column.scope):
            tables.append(table := column.make_table(make_variable))
        if cols_to_vars is not None:
            cols_to_vars[column] = [] if table is None else parts_of(table)
    return tables


def side_by_side(
    features: Any, columns: Sequence[Any], tables: Sequence[Any], outputs: Record = None
) -> Tensor:
    source, parts = Features(features), {}
    for column, table in zip(columns, tables, strict=True):
        with name_scope(column.scope or "column"):
            parts[column] = column.dense(source, table)
    if outputs is not None:
        outputs.update(parts)
    return arrays.concat(list(parts.values()), 1)


def sequences_side_by_side(
    features: Any, columns: Sequence[Any], tables: Sequence[Any]
) -> tuple[Tensor, Tensor]:
    source = Features(features)
    built = [x.sequence(source, table) for x, table in zip(columns, tables, strict=True)]
    steps, lengths = zip(*built, strict=True)
    message = "The columns' sequences differ in length."
    checks = [debugging.assert_equal(lengths[0], x, message=message) for x in lengths[1:]]
    with control_dependencies(checks):
        return arrays.concat(list(steps), -1), basic.identity(lengths[0])


def input_layer(
    features: Any,
    feature_columns: Any,
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: Record = None,
    cols_to_output_tensors: Record = None,
) -> Tensor:
    check_dense(columns := checked_columns(feature_columns))
    with variable_scope(None, "input_layer"):
        tables = make_tables(columns, variable_maker(weight_collections, trainable), cols_to_vars)
        return side_by_side(features, columns, tables, cols_to_output_tensors)


def sequence_input_layer(
    features: Any, feature_columns: Any, weight_collections: Any = None, trainable: bool = True
) -> tuple[Tensor, Tensor]:
    check_dense(columns := checked_columns(feature_columns), are_sequences=True)
    with variable_scope(None, "sequence_input_layer"):
        tables = make_tables(columns, variable_maker(weight_collections, trainable), None)
        return sequences_side_by_side(features, columns, tables)


def weighted_sum(
    features: Any, columns: Sequence[Any], units: int, combiner: str, make_variable: Any
) -> tuple[Tensor, dict[Any, list[Any]]]:
    """A linear model less its bias, and each column's weights."""
    source, terms, variables = Features(features), [], {}
    for column in columns:
        if not (is_categorical := isinstance(column, CategoricalColumn)) or column.is_sequence:
            check_dense([column])
        name = "weight" if column.is_contrib and not is_categorical else "weights"
        shape = [column.num_buckets if is_categorical else column.width, units]
        with variable_scope(None, column.scope):
            weights = make_variable(name, shape, dtypes.float32, initializer=initializers.zeros())
            if is_categorical:
                terms.append(column.bags(source).combine(weights, column.combiner or combiner))
            else:
                vectors = column.dense(source, column.make_table(make_variable))
                terms.append(math.matmul(vectors, weights))
        variables[column] = parts_of(weights)
    return math.add_n(terms), variables


def linear_model(
    features: Any,
    feature_columns: Any,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: Record = None,
) -> Tensor:
    columns, make = checked_columns(feature_columns), variable_maker(weight_collections, trainable)
    with variable_scope(None, "linear_model"):
        total, variables = weighted_sum(features, columns, units, sparse_combiner, make)
        bias = make("bias_weights", [units], dtypes.float32, initializer=initializers.zeros())
        if cols_to_vars is not None:
            cols_to_vars.update(variables, bias=parts_of(bias))
        return math.add(total, bias, name="weighted_sum")
