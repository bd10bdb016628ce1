"""The sessions in which an Estimator's graphs run."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.tf import basic, logging, metrics, summary, train
from graphc.tf.estimator.config import RunConfig
from graphc.tf.estimator.specs import EstimatorSpec


class InitializerHook(train.SessionRunHook):  # type: ignore[misc]
    def __init__(self, initializer: Any) -> None:
        self._initializer = initializer

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._initializer)


def _add_saver_and_summary(spec: EstimatorSpec, config: RunConfig) -> None:
    graph = get_default_graph()
    if not any(x.op.name == "loss" for x in graph.get_collection(GraphKeys.SUMMARIES)):
        summary.scalar("loss", spec.loss)
    if not (spec.scaffold.saver or graph.get_collection(GraphKeys.SAVERS)):
        saver = train.Saver(
            sharded=True,
            max_to_keep=config.keep_checkpoint_max,
            keep_checkpoint_every_n_hours=config.keep_checkpoint_every_n_hours,
            defer_build=True,
            save_relative_paths=True,
        )
        graph.add_to_collection(GraphKeys.SAVERS, saver)


def _saver_hooks(
    spec: EstimatorSpec, config: RunConfig, hooks: Sequence[Any], listeners: Sequence[Any]
) -> list[Any]:
    """The hook that saves checkpoints, unless the program has brought its own."""
    given = [x for x in hooks if isinstance(x, train.CheckpointSaverHook)]
    interval = config.save_checkpoints_secs or None, config.save_checkpoints_steps or None
    made = []
    if not given and any(interval):
        made = [train.CheckpointSaverHook(config.model_dir, *interval, scaffold=spec.scaffold)]
    if listeners:
        if not given + made:
            raise ValueError("saving_listeners need a RunConfig that saves checkpoints.")
        hook = (given + made)[0]
        hook._listeners += [x for x in listeners if x not in hook._listeners]
    return made


def run_training(
    spec: EstimatorSpec, config: RunConfig, hooks: Sequence[Any], listeners: Sequence[Any]
) -> None:
    _add_saver_and_summary(spec, config)
    # Of workers that mirror each other, each starts its own session, but only one writes.
    strategy, hooks = config._mirroring(), [*hooks, *spec.training_hooks]
    writes = not strategy or strategy.is_chief
    chief_hooks = list(spec.training_chief_hooks)
    savers = _saver_hooks(spec, config, hooks + chief_hooks, listeners)
    fetches = spec.train_op, spec.loss, train.get_global_step()
    log_every, loss = config.log_step_count_steps, None
    with train.MonitoredTrainingSession(
        "" if strategy else config.master,
        bool(strategy) or config.is_chief,
        config.model_dir,
        spec.scaffold,
        hooks + (strategy.hooks() if strategy else []),
        savers + chief_hooks if writes else [],
        save_checkpoint_secs=0,
        save_summaries_steps=config.save_summary_steps if writes else None,
        config=config.session_config,
        log_step_count_steps=log_every if writes else None,
        max_wait_secs=config.session_creation_timeout_secs,
    ) as session:
        for count in itertools.count():
            if session.should_stop():
                break
            _, loss, step = session.run(fetches)
            if math.isnan(loss):
                raise train.NanLossDuringTrainingError
            if log_every and count % log_every == 0:
                logging.info("loss = %s, step = %d", loss, step)
    if loss is None:
        logging.warning("Training made no steps. Its input may be empty.")
    logging.info("Loss for final step: %s.", loss)


def restored_session(
    spec: EstimatorSpec, config: RunConfig, checkpoint: str | None, hooks: Sequence[Any]
) -> Any:
    creator = train.ChiefSessionCreator(
        spec.scaffold, config.evaluation_master, config.session_config, None, checkpoint
    )
    return train.MonitoredSession(creator, hooks)


def run_evaluation(
    spec: EstimatorSpec,
    config: RunConfig,
    checkpoint: str | None,
    hooks: Sequence[Any],
    steps: int | None,
) -> dict[str, Any]:
    pairs = {"loss": metrics.mean(spec.loss), **spec.eval_metric_ops}
    values = {name: pairs[name][0] for name in sorted(pairs)}
    update = basic.group([update for _, update in pairs.values()])
    final = train.FinalOpsHook(values | {"global_step": train.get_global_step()})
    hooks = [*hooks, *spec.evaluation_hooks, final]
    with restored_session(spec, config, checkpoint, hooks) as session:
        for _ in itertools.islice(itertools.count(), steps):
            if session.should_stop():
                break
            session.run(update)
    return dict(final.final_ops_values)


def _summary_parts(data: bytes) -> Any:
    """A metric that is a string may be a summary, such as an image."""
    try:
        return summary.Summary.FromString(data).value
    except DecodeError:
        return []


def write_results(results: Mapping[str, Any], folder: str, checkpoint: str | None) -> None:
    writer, step = summary.FileWriterCache.get(folder), results["global_step"]
    message = summary.Summary()
    for name, value in results.items():
        if isinstance(value, np.floating | np.integer) and name != "global_step":
            message.value.add(tag=name, simple_value=float(value))
        elif isinstance(value, bytes):
            for at, part in enumerate(_summary_parts(value)):
                part.tag = f"{name}/{at}"
                message.value.append(part)
    writer.add_summary(message, step)
    writer.flush()
    listed = ", ".join(f"{name} = {x!s}" for name, x in results.items() if not isinstance(x, bytes))
    logging.info("Results of %s at step %d: %s", checkpoint or "a new model", step, listed)


def read_results(files: Sequence[Any]) -> dict[int, dict[str, float]]:
    """What `write_results` wrote, in the order of steps."""
    found: dict[int, dict[str, float]] = {}
    for event in itertools.chain.from_iterable(map(train.summary_iterator, sorted(files))):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                found.setdefault(event.step, {})[value.tag] = value.simple_value
    return dict(sorted(found.items()))


def single_examples(batch: Any) -> Iterator[Any]:
    if not isinstance(batch, dict):
        return iter(batch)
    lengths = {name: len(x) if np.ndim(x) else None for name, x in batch.items()}
    if len(set(lengths.values())) != 1 or None in lengths.values():
        raise ValueError(
            f"Predictions must have one batch length, not {lengths}. "
            "yield_single_examples=False gives them as they are."
        )
    return (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
