"""Commands in processes of their own that start at once, because the slow imports are done before the fork."""

import faulthandler
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from chromantis_assets import cli
from chromantis_models.core.recipe import Recipe
from tests.worlds import TINY

SECONDS = 200
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["chromantis_assets.definitions.runner", "chromantis_assets.api", "tests.commands"])


@dataclass
class Ended:
    code: int
    output: str


class Command:
    """`kill_at` is a number of renames, and the seconds after that at which the process gets `kill -9`."""

    def __init__(self, home, *arguments, kill_at=None, largest_file=None, folder=None, tiny=False):
        self._output, writer = CONTEXT.Pipe(duplex=False)
        environment = os.environ | {"CHROMANTIS_HOME": str(home.path)}
        arguments = (writer, [*map(str, arguments)], environment, folder, kill_at, largest_file, tiny)
        self._process = CONTEXT.Process(target=_run, args=arguments)
        self._process.start()
        writer.close()

    def wait(self):
        with self._output, open(self._output.fileno(), closefd=False) as pipe:
            output = pipe.read()
        self._process.join()
        return Ended(self._process.exitcode, output)


def run(home, *arguments, **options):
    ended = Command(home, *arguments, **options).wait()
    assert ended.code == 0, ended.output
    return ended.output


def python(script, folder):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cut_recipes_short():
    read, short = Recipe.from_fields.__func__, TINY | {"seeds": 1, "pretraining_epochs": 1, "tuning_steps": 3}

    def cut_short(kind, fields, origin):
        own = {name: value for name, value in short.items() if name in kind.model_fields and kind.learns}
        return read(kind, fields | own, origin)

    Recipe.from_fields = classmethod(cut_short)


def _run(output, arguments, environment, folder, kill_at, largest_file, tiny):
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    faulthandler.dump_traceback_later(SECONDS, exit=True, file=2)
    os.environ.update(environment)
    os.chdir(folder or ".")
    if tiny:
        cut_recipes_short()
    if kill_at:
        _kill_at(*kill_at)
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["chromantis", *arguments]
    cli.main()


def _kill_at(renames, seconds):
    def kill():
        os.kill(os.getpid(), signal.SIGKILL)

    def count(event, arguments):
        nonlocal renames
        if event == "os.rename" and ".tmp" in str(arguments[0]) and (renames := renames - 1) == 0:
            if not seconds:
                kill()
            timer = threading.Timer(seconds, kill)
            timer.daemon = True
            timer.start()

    sys.addaudithook(count)
