"""Running a step together with what hooks ask for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.formats import protos
from graphc.tf.train.hooks.protocol import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)


def _merged_feeds(feeds: Any, more: Any) -> Any:
    if feeds and (twice := feeds.keys() & more.keys()):
        raise RuntimeError(f"Same tensor is fed by the user and a hook, or by two hooks: {twice}")
    return {**(feeds or {}), **more}


def _merged_options(options: Any, more: Any) -> Any:
    merged = protos.RunOptions()
    for each in filter(None, (options, more)):
        merged.trace_level = max(merged.trace_level, each.trace_level)
        merged.timeout_in_ms = max(merged.timeout_in_ms, each.timeout_in_ms)
    return merged


class HookedSession:
    def __init__(self, sess: Any, hooks: Sequence[SessionRunHook]) -> None:
        self._session, self._hooks = sess, hooks
        self._stop_requested = False
        self._metadata = protos.RunMetadata()

    def should_stop(self) -> bool:
        return self._stop_requested

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if self._stop_requested:
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._session)
        asking, extra = [], []
        for hook in self._hooks:
            if (request := hook.before_run(context)) is not None:
                if request.fetches is not None:
                    asking.append(hook)
                    extra.append(request.fetches)
                if request.feed_dict:
                    feed_dict = _merged_feeds(feed_dict, request.feed_dict)
                if request.options:
                    options = _merged_options(options, request.options)
        if run_metadata is None:  # Without options nothing is recorded, so one serves every step.
            run_metadata = self._metadata if options is None else protos.RunMetadata()
        wanted = [fetches, *extra] if extra else fetches
        values = self._session.run(wanted, feed_dict, options, run_metadata)
        nothing = SessionRunValues(None, options, run_metadata)
        for hook in self._hooks:
            if hook in asking:
                results = values[1 + asking.index(hook)]
                hook.after_run(context, SessionRunValues(results, options, run_metadata))
            else:
                hook.after_run(context, nothing)
        self._stop_requested = context.stop_requested
        return values[0] if extra else values
