"""The private module `file_io`, which has third spellings."""

from __future__ import annotations

from typing import Any

from graphc.formats.files import replacing
from graphc.graph.file_errors import local, reporting
from graphc.tf import gfile
from graphc.tf.compat import as_bytes

FileIO, file_exists, is_directory, stat = gfile.GFile, gfile.Exists, gfile.IsDirectory, gfile.Stat
get_matching_files, list_directory, walk = gfile.Glob, gfile.ListDirectory, gfile.Walk
create_dir, recursive_create_dir, copy, rename = (
    gfile.MkDir,
    gfile.MakeDirs,
    gfile.Copy,
    gfile.Rename,
)
delete_file, delete_recursively = gfile.Remove, gfile.DeleteRecursively


def read_file_to_string(filename: Any, binary_mode: bool = False) -> Any:
    with FileIO(filename, "rb" if binary_mode else "r") as file:
        return file.read()


@reporting()
def write_string_to_file(filename: Any, file_content: str | bytes) -> None:
    with replacing(local(filename)) as file:
        file.write(as_bytes(file_content))
