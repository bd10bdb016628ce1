"""`tf.logging`: the standard logger named "tensorflow", which programs also fetch by that name."""

from __future__ import annotations

import collections
import logging
import sys
from typing import Any

DEBUG, INFO, WARN = logging.DEBUG, logging.INFO, logging.WARNING
WARNING, ERROR, FATAL = WARN, logging.ERROR, logging.CRITICAL

_logger = logging.getLogger("tensorflow")
# A program that has set up the root logger would otherwise see each message twice.
if not logging.getLogger().handlers:
    _handler = logging.StreamHandler()
    _handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    _logger.addHandler(_handler)

debug, info, warning, error = _logger.debug, _logger.info, _logger.warning, _logger.error
warn, fatal, log, vlog = warning, _logger.critical, _logger.log, _logger.log
get_verbosity = _logger.getEffectiveLevel
TaskLevelStatusMessage = error

_calls_by_line: collections.Counter[tuple[str, int]] = collections.Counter()


def get_logger() -> logging.Logger:
    return _logger


def set_verbosity(v: int | str) -> None:
    _logger.setLevel(v)


def flush() -> None:
    for handler in _logger.handlers:
        handler.flush()


def _earlier_calls() -> int:
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls_by_line[line] += 1
    return _calls_by_line[line] - 1


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    if condition:
        log(level, msg, *args)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    log_if(level, msg, _earlier_calls() < n, *args)
