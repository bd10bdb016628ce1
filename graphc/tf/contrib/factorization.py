"""`tf.contrib.factorization`: k-means."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, control, math, nn, random

SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE = "squared_euclidean", "cosine"
RANDOM_INIT, KMEANS_PLUS_PLUS_INIT = "random", "kmeans_plus_plus"


def _squared_distances(points: Tensor, centers: Any) -> Tensor:
    lengths = math.reduce_sum(points * points, 1, keepdims=True) + math.reduce_sum(
        centers * centers, 1
    )
    return lengths - 2 * math.matmul(points, centers, transpose_b=True)


class KMeans:
    def __init__(
        self,
        inputs: Any,
        num_clusters: int,
        initial_clusters: Any = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        use_mini_batch: bool = False,
        mini_batch_steps_per_iteration: int = 1,
        random_seed: int = 0,
        kmeans_plus_plus_num_retries: int = 2,
        kmc2_chain_length: int = 200,
    ) -> None:
        if distance_metric not in (SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE):
            raise ValueError(f"Unsupported distance metric '{distance_metric}'")
        if isinstance(initial_clusters, str) and initial_clusters not in (
            RANDOM_INIT,
            KMEANS_PLUS_PLUS_INIT,
        ):
            raise ValueError(f"Unsupported initialization algorithm '{initial_clusters}'")
        if use_mini_batch and mini_batch_steps_per_iteration != 1:
            raise NotImplementedError("graphc's KMeans moves its centres at every mini-batch")
        self._count, self._initial, self._seed = num_clusters, initial_clusters, random_seed
        self._is_cosine, self._use_mini_batch = distance_metric == COSINE_DISTANCE, use_mini_batch
        retries = kmeans_plus_plus_num_retries
        self._tries = 1 + (retries if retries >= 0 else 1 + num_clusters.bit_length())
        shards = inputs if isinstance(inputs, list) else [inputs]
        self._shards = [self._placed(convert_to_tensor(x)) for x in shards]

    def _placed(self, points: Any) -> Tensor:
        """Between unit vectors, the cosine distance is half the squared one."""
        return nn.l2_normalize(points, 1) if self._is_cosine else points

    def _first_centers(self, points: Tensor) -> Tensor:
        if not isinstance(self._initial, str):
            return self._placed(
                self._initial(self._shards, self._count)
                if callable(self._initial)
                else self._initial
            )
        drawn = arrays.gather(
            points, random.uniform([self._count], 0, arrays.shape(points)[0], "int32", self._seed)
        )
        if self._initial == RANDOM_INIT:
            return drawn

        def add_center(state: tuple[Tensor, Tensor], _: Tensor) -> tuple[Tensor, Tensor]:
            """Of a few points drawn by their distance from all centres, the one that helps most."""
            gaps = state[1]
            picks = random.categorical(
                math.log(math.maximum(gaps, 1e-30))[None], self._tries, seed=self._seed
            )[0]
            candidates = arrays.gather(points, picks)
            closer = math.minimum(gaps, _squared_distances(candidates, points))
            best = math.argmin(math.reduce_sum(closer, 1))
            return arrays.gather(candidates, best), arrays.gather(closer, best)

        start = drawn[0], _squared_distances(drawn[:1], points)[0]
        return arrays.concat(
            [drawn[:1], control.scan(add_center, arrays.range(1, self._count), start)[0]], 0
        )

    def training_graph(self) -> tuple[Any, ...]:
        """For each input: all distances, the nearest centre and its distance. Then whether there
        are centres yet, the op that chooses the first ones, and the op for one step.
        """
        points = arrays.concat(self._shards, 0)
        centers = Variable(
            arrays.zeros([self._count, points.shape[1]], points.dtype), False, name="clusters"
        )
        has_centers = Variable(False, False, name="initialized")
        initialize = control.cond(
            has_centers,
            basic.no_op,
            lambda: basic.group(
                centers.assign(self._first_centers(points)), has_centers.assign(True)
            ),
        )
        distances = [
            _squared_distances(x, self._placed(centers)) / (1 + self._is_cosine)
            for x in self._shards
        ]
        nearest = tuple(math.argmin(x, 1) for x in distances)
        owners = arrays.concat(nearest, 0)
        sums, sizes = (
            arrays.unsorted_segment_sum(x, owners, self._count)
            for x in (points, arrays.ones_like(points[:, :1]))
        )
        if self._use_mini_batch:
            seen = Variable(arrays.ones([self._count], "int64"), False).assign_add(
                math.to_int64(sizes[:, 0])
            )
            step = centers.assign_add(
                (sums - sizes * centers) / math.cast(seen, points.dtype)[:, None]
            )
        else:
            step = centers.assign(self._placed(sums / (sizes + 1e-6)))
        return (
            distances,
            nearest,
            tuple(math.reduce_min(x, 1) for x in distances),
            has_centers,
            initialize,
            step,
        )
