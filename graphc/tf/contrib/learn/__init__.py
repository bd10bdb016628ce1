"""`tf.contrib.learn`: data sets and text preprocessing."""


class ModeKeys:
    TRAIN, EVAL, INFER = "train", "eval", "infer"
