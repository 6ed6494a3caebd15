"""How a command ends when it is killed, or when its Prefect server is down."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from attrwalk_stream.orchestration.retries import next_delay
from attrwalk_stream.store.database import Store
from tests.support.servers import eventually

RUN = [sys.executable, "-m", "attrwalk_stream", "run", "-"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def children(run, word):
    with suppress(psutil.NoSuchProcess):
        return [child for child in psutil.Process(run.pid).children() if word in child.cmdline()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_embedded_server_ends_with_a_run_that_is_killed_while_it_starts(attrwalk):
    with subprocess.Popen(RUN, **PIPES) as run:
        try:
            [server] = eventually(lambda: children(run, "uvicorn"))
            eventually(lambda: children(run, "sh"), 10)
        finally:
            run.kill()
    eventually(lambda: has_ended(server))


def test_without_a_home_or_a_server_ctrl_c_still_checkpoints_and_exits(attrwalk, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_HOME", "XDG_"))}
    environment |= {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(RUN, **PIPES, text=True, env=environment) as run:
        try:
            print("a b\nb c", file=run.stdin, flush=True)
            assert any(line.startswith("Reading standard input") for line in run.stderr)
            children(run, "uvicorn")[0].kill()
            run.send_signal(signal.SIGINT)
            assert run.wait(timeout=60) == 0  # Prefect's own retries take minutes
        finally:
            run.kill()
        assert run.stdout.read().startswith("Ingested 2 events")
        [line] = [line for line in run.stderr if not line.startswith("Compiling")]
        assert line.startswith("The Prefect server does not answer")
    with Store(Path("attrwalk-store"), writing=False) as store:
        assert (store.head.events, store.head.is_checkpointed) == (2, True)


def test_the_back_off_doubles_to_a_limit_and_starts_over_after_a_long_run():
    delays = [0]
    for _ in range(8):
        delays.append(next_delay(delays[-1], lasted=1))
    assert delays[1:] == [5, 10, 20, 40, 80, 160, 300, 300]
    assert next_delay(300, lasted=3_600) == 5
