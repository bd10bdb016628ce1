"""The file system's failures, as the errors that TensorFlow programs catch."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from typing import Any

from graphc.graph import errors

_ERRORS: dict[int | None, type[errors.OpError]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], errors.PermissionDeniedError),
    **dict.fromkeys([errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY], errors.FailedPreconditionError),
    **dict.fromkeys(
        [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE], errors.ResourceExhaustedError
    ),
    **dict.fromkeys([errno.EINVAL, errno.ENAMETOOLONG], errors.InvalidArgumentError),
}


def local(path: Any) -> str:
    """A path given as text, bytes or a `Path`. Those of remote file systems are refused."""
    text = os.fsdecode(path).removeprefix("file://")
    if scheme := re.match(r"[A-Za-z][\w.]+(?=://)", text):
        message = f"graphc reads local files only, and has no file system for {scheme[0]!r}: {text}"
        raise errors.UnimplementedError(None, None, message)
    return text


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    from graphc.formats.streams import DamagedFileError

    try:
        yield
    except OSError as error:
        raise _ERRORS.get(error.errno, errors.UnknownError)(None, None, str(error)) from None
    except DamagedFileError as error:
        raise errors.DataLossError(None, None, str(error)) from None
