"""The `attrwalk` command. Commands import what they need when they run, so that help is quick."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError

from attrwalk_stream.cli import demo, evaluating, features, operating, reading, serving, tasks, writing
from attrwalk_stream.errors import AttrwalkError, InputError
from attrwalk_stream.folders import folder_instead_of
from attrwalk_stream.system.cluster import on_ray

app = App(
    name="attrwalk",
    help="Role embeddings and link prediction that stay current on a changing graph.",
    help_format="markdown",
    result_action="return_value",
)
COMMANDS: list[Callable[..., None]] = [demo.demo, writing.run, serving.serve, writing.preview, writing.produce]
COMMANDS += [reading.status, reading.recommend, reading.score, reading.export, reading.sql, evaluating.evaluate]
COMMANDS += [tasks.embed, tasks.roles, tasks.similar, tasks.classify, tasks.match, tasks.compare, tasks.anomalies]
COMMANDS += [
    features.features,
    operating.deploy,
    operating.backup,
    operating.rebuild,
    operating.replay,
    operating.refit,
]
COMMANDS += [operating.compact, operating.forget]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up each time: progress bars redirect stderr


def _require_inputs_to_survive(arguments: dict[str, Any]) -> None:
    written = {name: arguments[name] for name in ("output", "report", "save_model") if arguments.get(name)}
    given = [
        one
        for name, value in arguments.items()
        if name not in written
        for one in (value if isinstance(value, tuple) else [value])
    ]
    for path in written.values():
        if path.exists() and any(isinstance(read, Path) and read.exists() and read.samefile(path) for read in given):
            raise InputError(f"{path} is read by this command, so the result needs another name")


def main() -> None:
    log = logging.getLogger("attrwalk_stream")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_StderrHandler()], False
    logging.getLogger("kafka").propagate = False  # its retries are noise; what fails is raised
    # Prefect's own log would repeat every task, and wrap a user's mistake in a traceback.
    if sys.argv[1:2] != ["deploy"]:
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
    if "MPLCONFIGDIR" not in os.environ and (folder := folder_instead_of("~", "matplotlib")):
        os.environ["MPLCONFIGDIR"] = str(folder)
    try:
        command, bound, _ = app.parse_args(sys.argv[1:], exit_on_error=False, print_error=False)
        _require_inputs_to_survive(bound.arguments)
        with on_ray(bound.arguments.get("ray")):  # handles --ray for every command that accepts it
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except (AttrwalkError, CycloptsError) as error:
        print("attrwalk:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(1 if isinstance(error, AttrwalkError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        sys.exit(141)
