"""`contrib.training.train`."""

from __future__ import annotations

from typing import Any

from graphc.tf.train import MonitoredTrainingSession


def train(
    train_op: Any,
    logdir: Any,
    master: str = "",
    is_chief: bool = True,
    scaffold: Any = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: Any = None,
    max_wait_secs: float = 7200,
    run_metadata: Any = None,
) -> Any:
    """Runs `train_op` until a hook stops it, and gives its last value."""
    if logdir is None and is_chief and (save_checkpoint_secs or save_summaries_steps):
        raise ValueError("Saving checkpoints or summaries needs a logdir.")
    saving = save_checkpoint_secs, save_summaries_steps
    loss = None
    with MonitoredTrainingSession(
        master,
        is_chief,
        logdir,
        scaffold,
        hooks,
        chief_only_hooks,
        *saving,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss
