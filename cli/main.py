"""Pick the subcommand, and turn errors into messages and exit codes."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module

from pydantic import ValidationError

from ..models.errors import InputError, InvalidScheduleError, SwotError

# Each module has `add_arguments(parser)` and `run(options) -> int`, and loads only when called.
COMMANDS = {
    "solve": ("solve", "schedule a job"),
    "verify": ("verify", "check a schedule"),
    "export": ("export", "write a schedule's plans, chart or trace"),
    "compare": ("compare", "set the algorithms for a job side by side"),
    "sweep": ("sweep", "solve a job over a range of values"),
    "import": ("import_trace", "turn a trace into a job"),
    "generate": ("generate", "write the job of a transformer's training iteration"),
    "serve": ("serve", "serve the REST API and the web page"),
    "worker": ("worker", "solve the jobs in a shared database"),
    "controller": ("controller", "drive the switches through a controller plan"),
    "emulate": ("emulate", "run a schedule on an emulated fabric"),
    "pacer": ("pacer", "plan partitions and caches for sampled GNN training"),
    "dgt": ("dgt", "plan partitions for dynamic GNN training"),
    "litemoe": ("litemoe", "plan expert loads for MoE inference"),
}


def run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="swot", description="Schedule collectives on optical circuit switches."
    )
    parser.add_argument("--version", action="version", version=_version(arguments))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, purpose) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=purpose, description=purpose)
        if arguments[:1] == [name]:
            module = import_module(f".{module_name}", __package__)
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except InvalidScheduleError as error:
        return _fail(f"invalid schedule: {error}", 1)
    except ValidationError as error:
        return _fail(InputError.from_validation(error), 2)
    except InputError as error:
        return _fail(error, 2)
    except SwotError as error:
        return _fail(error, 1)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 2)
    except KeyboardInterrupt:
        return 130


def _version(arguments: list[str]) -> str:
    if "--version" not in arguments:  # looking it up would slow every command's start
        return ""
    from ..api.settings import VERSION

    return f"swot {VERSION}"


def _fail(message: object, code: int) -> int:
    print(f"swot: {message}", file=sys.stderr)
    return code


def main() -> None:
    gc.set_threshold(50_000)  # schedules are millions of small objects, and hold no cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
