import numpy as np

from tests.recorded import sample

SCORES = sample("scores", 2, 12) + 0.5
LABELS = sample("labels", 2, 12) > 0
WEIGHTS = sample("weights", 2, 12) + 0.5
CUTS = [0.2, 0.5]


def streamed(tf, build, *batches):
    """The names of the totals, each update, and the final values."""
    inputs = [tf.placeholder(tf.as_dtype(x.dtype), [None, *x.shape[2:]]) for x in batches]
    values, updates = zip(*build(*inputs))
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        feeds = [{x: batches[i][step] for i, x in enumerate(inputs)} for step in range(2)]
        steps = [session.run(updates, feed) for feed in feeds]
        return [x.name for x in tf.local_variables()], steps[1], session.run(values)


def case_means(tf):
    def build(y, p, w):
        m = tf.metrics
        return [
            m.mean(p),
            m.mean(p, w, name="named"),
            m.mean_tensor(tf.reshape(p, [12])[:2], 2.0),
            m.accuracy(y, p[:, None] > 0.5, w),
            m.mean_absolute_error(w, p),
            m.mean_squared_error(w, p, w[:, None]),
            m.root_mean_squared_error(w, p),
            m.mean_relative_error(w, p, tf.round(w) * 2),
            m.mean_cosine_distance(tf.reshape(w, [4, 3]), tf.reshape(p, [4, 3]), 1),
            m.percentage_below(p, 0.3),
        ]

    return streamed(tf, build, LABELS, SCORES, WEIGHTS)


def case_outcomes(tf):
    def build(y, p, w):
        names = "true_positives true_negatives false_positives false_negatives precision recall"
        plain = [getattr(tf.metrics, x)(y, p > 0.5, w) for x in names.split()]
        return plain + [
            getattr(tf.metrics, f"{x}_at_thresholds")(y, p, CUTS) for x in names.split()
        ]

    return streamed(tf, build, LABELS, SCORES, WEIGHTS)


def case_curves(tf):
    def build(y, p, w):
        methods = ["trapezoidal", "careful_interpolation", "minoring", "majoring"]
        return [
            tf.metrics.auc(y, p),
            tf.metrics.auc(y, p, thresholds=CUTS),
            *[tf.metrics.auc(y, p, w, 9, curve="PR", summation_method=x) for x in methods],
            tf.metrics.sensitivity_at_specificity(y, p, 0.6),
            tf.metrics.specificity_at_sensitivity(y, p, 0.6),
        ]

    return streamed(tf, build, LABELS, SCORES, WEIGHTS)


def case_classes(tf):
    def build(y, p, w):
        sets = tf.stack([y, y * y % 4], 1)
        present = tf.where(tf.stack([y >= 0, y > 1], 1))
        ragged = tf.SparseTensor(
            present, tf.gather_nd(sets, present), tf.shape(sets, out_type=tf.int64)
        )
        return [
            tf.metrics.mean_iou(y, tf.argmax(p, 1), 5, w),
            tf.metrics.mean_per_class_accuracy(y, tf.argmax(p, 1), 5),
            tf.metrics.precision_at_k(y, p, 2),
            tf.metrics.recall_at_k(sets, p, 2, weights=w),
            tf.metrics.precision_at_k(ragged, p, 3, class_id=1),
            tf.metrics.average_precision_at_k(ragged, p, 3, w),
        ]

    return streamed(tf, build, (SCORES * 4).astype(np.int64), sample("p", 2, 12, 4), WEIGHTS)[1:]


def case_contrib_metrics(tf):
    def build(y, p, w):
        m = tf.contrib.metrics
        pairs = {
            "recall": m.streaming_recall(p > 0.5, y),
            "auc": m.streaming_auc(p, y, w),
            "f1": m.f1_score(y, p),
            "rate": m.streaming_false_positive_rate(p > 0.5, y),
            "covariance": m.streaming_covariance(p, w),
            "pearson": m.streaming_pearson_correlation(p, w),
            "count": m.count(p, w),
        }
        values, updates = m.aggregate_metric_map(pairs)
        return [(values[key], updates[key]) for key in pairs]

    return streamed(tf, build, LABELS, SCORES, WEIGHTS)[2]
