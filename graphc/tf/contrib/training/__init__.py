"""`tf.contrib.training`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "contrib.slim.steps": """
            add_gradients_summaries clip_gradient_norms create_train_op multiply_gradients""",
        "contrib.training.evaluation": """StopAfterNEvalsHook SummaryAtEndHook evaluate_once
            evaluate_repeatedly get_or_create_eval_step""",
        "contrib.training.training": "train",
        "train": "checkpoints_iterator",
        "contrib.training.hparams": "HParams parse_values",
    },
)
