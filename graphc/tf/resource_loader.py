"""`tf.resource_loader`: files that lie beside the calling module."""

from __future__ import annotations

import os
import sys


def get_data_files_path() -> str:
    return os.path.dirname(sys._getframe(1).f_code.co_filename)


def get_path_to_datafile(path: str) -> str:
    return os.path.join(os.path.dirname(sys._getframe(1).f_code.co_filename), path)
