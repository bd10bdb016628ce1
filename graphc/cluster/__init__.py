"""Sessions whose graphs run on several servers. Ray starts and watches their processes."""

from typing import Any

from graphc.cluster.settings import prepare_environment
from graphc.graph.session import TARGETS


def _connect(target: str, session: Any, config: Any) -> Any:
    prepare_environment()
    from graphc.cluster.master import Master

    return Master(target, session, config)


TARGETS["grpc"] = _connect
