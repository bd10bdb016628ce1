"""Write one page that shows what the compiler made of a model.

It has the kernels as a graph, why each ends where it does, every pass's changes, each kernel's
loops and assembly, the memory plan and a profile.

examples:
  graphc explain model.pb -o report.html
  graphc explain model.onnx -o report.html --input images=8,3,224,224 --no-profile
"""

from __future__ import annotations

import argparse
import json
import warnings
from pathlib import Path

from graphc.cli import subjects
from graphc.explain.report import Report
from graphc.graph.errors import OpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subjects.add_arguments(parser)
    add = parser.add_argument
    choose = parser.add_mutually_exclusive_group(required=True).add_argument
    choose("-o", dest="page", type=Path, metavar="HTML", help="where to write the page")
    choose("--json", action="store_true", help="print the page's data instead")
    add("--no-profile", action="store_true", help="do not run the model")


def run(arguments: argparse.Namespace) -> None:
    subject, profile = subjects.read_subject(arguments), None
    try:
        profile = None if arguments.no_profile else subject.profile()
    except (OpError, NotImplementedError) as error:
        reason = " ".join(str(error).split())
        warnings.warn(f"the report has no profile, since the run failed: {reason}", stacklevel=1)
    report = Report(subject, profile)
    if arguments.json:
        print(json.dumps(report.data))
    else:
        report.save(arguments.page)
        print(f"{arguments.page}: {len(report.data['kernels'])} kernels")
