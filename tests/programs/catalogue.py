"""Whole TensorFlow 1 programs, and the losses that they report on TensorFlow 1.15.

Each seeds its random ops one by one, so it starts from the same values everywhere. With TensorFlow
1.15's Python, `python -m tests.programs.catalogue [NAME ...]` records short runs in `losses.json`.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples" / "tf1"
RECORD = HERE / "losses.json"

# The arguments of a short run. Without any, a program runs at a realistic size.
SHORT_RUNS = {
    "cnn": "--steps 8 --log_every 1 --batch_size 16 --width 8 --stages 2",
    "char_rnn": "--steps 20 --log_every 2 --rnn_size 32 --seq_length 6 --sample 10",
    "word2vec": "--steps 200 --log_every 20 --vocabulary_size 2000",
    "gan": "--steps 6 --log_every 1 --batch_size 8 --dim 8",
    "vae": "--steps 40 --log_every 4 --hidden 32",
    "dqn": "--steps 300 --log_every 30",
    "seq2seq": "--steps 10 --log_every 1 --units 16 --vocab 50 --batch_size 8",
    "gcn": "--steps 40 --log_every 4 --nodes 500",
    "pinn": "--adam_steps 10 --steps 10 --log_every 2 --points 500 --depth 3",
    "bert": "--steps 10 --log_every 1 --hidden_size 32 --layers 1 --vocab_size 100 --seq_length 16",
    "gpt": "--steps 4 --train_steps 20 --hparams vocab=50,context=16,width=32,heads=2,layers=1",
}


def path_of(name):
    return next(x for x in (EXAMPLES / f"{name}.py", HERE / f"{name}.py") if x.exists())


def losses_in(output):
    """The decimal numbers of each line that reports a loss."""
    lines = [line for line in output.splitlines() if "loss" in line.lower()]
    return [[float(x) for x in re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", line)] for line in lines]


def short_run(interpreter, name):
    command = [*interpreter, str(path_of(name)), *SHORT_RUNS[name].split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return losses_in(result.stdout)


def recorded():
    return json.loads(RECORD.read_text())


def _record(names):
    import tensorflow as tf

    assert tf.__version__.startswith("1.15"), "only TensorFlow 1.15 may write the answers"
    losses = {**recorded(), **{name: short_run([sys.executable], name) for name in names}}
    lines = [f'"{name}": {json.dumps(losses[name])}' for name in sorted(losses)]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    _record(sys.argv[1:] or SHORT_RUNS)
