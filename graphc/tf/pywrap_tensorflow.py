"""What programs take from TensorFlow's C++ wrapper."""

from __future__ import annotations

import os
import socket
import time
from typing import Any

from graphc.formats.records import RecordWriter
from graphc.graph.file_errors import local, reporting
from graphc.tf.summary.writer import Event
from graphc.tf.train import NewCheckpointReader as NewCheckpointReader


class EventsWriter:
    @reporting()
    def __init__(self, file_prefix: Any) -> None:
        now = time.time()
        self._path = f"{local(file_prefix)}.out.tfevents.{int(now)}.{socket.gethostname()}"
        self._records = RecordWriter(self._path)
        self.WriteEvent(Event(wall_time=now, file_version="brain.Event:2"))

    def FileName(self) -> bytes:
        return os.fsencode(self._path)

    @reporting()
    def WriteEvent(self, event: Any) -> None:
        self._records.write(event.SerializeToString())

    @reporting()
    def Flush(self) -> None:
        self._records.flush()

    @reporting()
    def Close(self) -> None:
        self._records.close()
