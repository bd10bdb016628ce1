"""Endless batches of augmented images, from arrays, folders or tables of file names."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from graphc.tf import logging
from graphc.tf.keras.backend.settings import floatx, one_of
from graphc.tf.keras.preprocessing.image import files
from graphc.tf.keras.utils.arrays import Sequence

_SUFFIXES = ("png", "jpg", "jpeg", "bmp", "ppm", "tif", "tiff")
_CLASS_MODES = ("categorical", "binary", "sparse")


def as_images(x: Any, dtype: Any) -> Any:
    if (images := np.asarray(x, dtype)).ndim != 4:
        raise ValueError(f"A batch of images has four axes, not the shape {images.shape}")
    return images


class Iterator(Sequence):
    """A subclass defines `_get_batches_of_transformed_samples`, of the samples' numbers."""

    def __init__(self, n: int, batch_size: int, shuffle: bool, seed: int | None) -> None:
        self.n, self.batch_size, self.shuffle, self.seed = n, batch_size, shuffle, seed
        self.batch_index = self.total_batches_seen = 0
        self.index_array: Any = None
        self.lock = threading.RLock()

    def _get_batches_of_transformed_samples(self, index_array: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} makes no batches")

    def _set_index_array(self) -> None:
        self.index_array = np.random.permutation(self.n) if self.shuffle else np.arange(self.n)

    def _members(self, batch: int, starts_over: bool = False) -> Any:
        with self.lock:
            if self.seed is not None:
                np.random.seed(self.seed + self.total_batches_seen)
            self.total_batches_seen += 1
            if starts_over or self.index_array is None:
                self._set_index_array()
            return self.index_array[batch * self.batch_size : (batch + 1) * self.batch_size]

    def __len__(self) -> int:
        return -(-self.n // self.batch_size)

    def __getitem__(self, index: int) -> Any:
        if not 0 <= index < len(self):
            raise ValueError(f"There is no batch {index} among {len(self)}.")
        return self._get_batches_of_transformed_samples(self._members(index))

    def on_epoch_end(self) -> None:
        self._set_index_array()

    def reset(self) -> None:
        self.batch_index = 0

    def __iter__(self) -> Any:
        return self

    def next(self) -> Any:
        with self.lock:
            members = self._members(self.batch_index, not self.batch_index)
            self.batch_index = (self.batch_index + 1) % max(len(self), 1)
        return self._get_batches_of_transformed_samples(members)

    def __next__(self) -> Any:
        return self.next()


class _Images(Iterator):
    """A subclass keeps its constructor's arguments as attributes."""

    image_data_generator: Any
    data_format: Any
    dtype: Any
    save_to_dir: Any
    save_prefix: str
    save_format: str
    subset: str | None

    def _keep(self, arguments: dict[str, Any]) -> None:
        vars(self).update(
            {key: x for key, x in arguments.items() if key not in ("self", "__class__")}
        )
        self.dtype = self.dtype or floatx()

    def _share(self, count: int) -> slice:
        """Validation takes the first samples."""
        if one_of("subset", self.subset, None, "training", "validation") is None:
            return slice(None)
        cut = int(count * self.image_data_generator.validation_split)
        return slice(cut) if self.subset == "validation" else slice(cut, None)

    def _augmented(self, numbers: Any, images: Any) -> Any:
        if generator := self.image_data_generator:
            images = [generator.standardize(generator.random_transform(x)) for x in images]
        batch = np.array(images, self.dtype)
        for number, x in zip(numbers, batch, strict=True) if self.save_to_dir else ():
            name = f"{self.save_prefix}_{number}_{np.random.randint(10**7)}.{self.save_format}"
            files.save_img(Path(self.save_to_dir, name), x, self.data_format)
        return batch


def _with_targets(x: Any, y: Any, weights: Any, numbers: Any) -> Any:
    return x if y is None else (x, y) if weights is None else (x, y, weights[numbers])


class NumpyArrayIterator(_Images):
    def __init__(
        self,
        x: Any,
        y: Any,
        image_data_generator: Any,
        batch_size: int = 32,
        shuffle: bool = False,
        sample_weight: Any = None,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        dtype: Any = None,
    ) -> None:
        """`x` may be a pair, of the images and of other inputs that pass unchanged."""
        self._keep(locals())
        x, others = x if isinstance(x, tuple | list) else (x, [])
        given = [x, y, sample_weight, *(others if isinstance(others, list) else [others])]
        if len(counts := {len(each) for each in given if each is not None}) > 1:
            raise ValueError(
                f"The images and what goes with them differ in number: {sorted(counts)}"
            )
        share = self._share(len(x))
        parts: list[Any] = [None if each is None else np.asarray(each)[share] for each in given]
        x, self.y, self.sample_weight, *self.x_misc = parts
        if subset and y is not None and not np.array_equal(np.unique(y), np.unique(self.y)):
            raise ValueError(f"The {subset} subset lacks some classes. Shuffle the data first.")
        self.x = as_images(x, self.dtype)
        super().__init__(len(self.x), batch_size, shuffle, seed)

    def _get_batches_of_transformed_samples(self, index_array: Any) -> Any:
        x = self._augmented(index_array, self.x[index_array])
        x = [x, *(each[index_array] for each in self.x_misc)] if self.x_misc else x
        y = None if self.y is None else self.y[index_array]
        return _with_targets(x, y, self.sample_weight, index_array)


class _Files(_Images):
    directory: Any
    target_size: Any
    color_mode: str
    interpolation: str
    class_mode: str | None
    class_indices: dict[Any, int]
    labels: Any
    sample_weight: Any = None

    def _start(self, filenames: list[str], classes: Any) -> None:
        self.filenames, self.samples = filenames, len(filenames)
        self.filepaths = [os.path.join(self.directory or "", x) for x in filenames]
        self.class_indices = {name: number for number, name in enumerate(classes)}
        self.num_classes = len(self.class_indices)
        shape = list(self.target_size)
        channels = len(files.MODES[one_of("color_mode", self.color_mode, *files.MODES)])
        shape.insert(files.channel_axis(self.data_format), channels)
        self.image_shape = tuple(shape)
        print(f"Found {self.samples} images belonging to {self.num_classes} classes.")
        super().__init__(self.samples, self.batch_size, self.shuffle, self.seed)

    def _read(self, number: int) -> Any:
        path = self.filepaths[number]
        image = files.load_img(path, False, self.color_mode, self.target_size, self.interpolation)
        return files.img_to_array(image, self.data_format)

    def _targets(self, x: Any, numbers: Any) -> Any:
        match self.class_mode:
            case "input":
                return x.copy()
            case "binary" | "sparse":
                return np.array([self.labels[i] for i in numbers], self.dtype)
            case "categorical":
                classes = np.arange(self.num_classes)
                return np.array([np.isin(classes, self.labels[i]) for i in numbers], self.dtype)
            case "multi_output":
                return [column[numbers] for column in self.labels]
        return self.labels[numbers] if self.class_mode else None

    def _get_batches_of_transformed_samples(self, index_array: Any) -> Any:
        x = self._augmented(index_array, list(map(self._read, index_array)))
        return _with_targets(x, self._targets(x, index_array), self.sample_weight, index_array)


class DirectoryIterator(_Files):
    """Each folder in `directory` holds a class."""

    def __init__(
        self,
        directory: Any,
        image_data_generator: Any,
        target_size: Any = (256, 256),
        color_mode: str = "rgb",
        classes: Any = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        dtype: Any = None,
    ) -> None:
        self._keep(locals())
        one_of("class_mode", class_mode, *_CLASS_MODES, "input", None)
        classes = classes or sorted(x.name for x in Path(directory).iterdir() if x.is_dir())
        groups = [self._images_in(Path(directory, x), follow_links) for x in classes]
        numbers = np.arange(len(groups), dtype=np.int32)
        self.classes = self.labels = np.repeat(numbers, list(map(len, groups)))
        self._start([x for group in groups for x in group], classes)

    def _images_in(self, folder: Path, follow_links: bool) -> list[str]:
        found = [
            os.path.relpath(Path(root, name), self.directory)
            for root, _, names in sorted(os.walk(folder, followlinks=follow_links))
            for name in sorted(names)
            if name.lower().endswith(_SUFFIXES)
        ]
        return found[self._share(len(found))]


class DataFrameIterator(_Files):
    """Takes the arguments of `flow_from_dataframe`, by name."""

    def __init__(
        self,
        dataframe: Any,
        x_col: Any,
        y_col: Any,
        weight_col: Any,
        classes: Any,
        validate_filenames: bool,
        **options: Any,
    ) -> None:
        self._keep(options)
        modes = (*_CLASS_MODES, "input", "multi_output", "raw", "other", None)
        has_classes = one_of("class_mode", self.class_mode, *modes) in _CLASS_MODES
        table = dataframe[dataframe[x_col].map(self._is_image)] if validate_filenames else dataframe
        if missing := len(dataframe) - len(table):
            logging.warning("%d names in %r are not image files, and are skipped.", missing, x_col)
        if has_classes:
            classes = sorted(set(classes or table[y_col].explode().dropna()))
            table = table[table[y_col].map(lambda x: np.isin(x, classes).any())]
            if self.class_mode == "binary" and len(classes) != 2:
                raise ValueError(f'class_mode="binary" needs two classes, not {classes}')
        table = table.iloc[self._share(len(table))]
        self._start(table[x_col].tolist(), classes if has_classes else [])
        self.sample_weight = None if weight_col is None else table[weight_col].to_numpy()
        if has_classes:
            self.classes = self.labels = list(map(self._numbered, table[y_col]))
        elif self.class_mode == "multi_output":
            self.labels = [np.array(table[column].tolist()) for column in y_col]
        elif self.class_mode in ("raw", "other"):
            self.labels = table[y_col].to_numpy()

    def _is_image(self, name: str) -> bool:
        return name.lower().endswith(_SUFFIXES) and Path(self.directory or "", name).is_file()

    def _numbered(self, label: Any) -> Any:
        known = self.class_indices
        is_list = isinstance(label, list | tuple)
        return [known[x] for x in label if x in known] if is_list else known[label]
