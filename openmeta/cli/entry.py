"""The command's start and end: arguments in, and one line out for whatever went wrong."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from openmeta._version import __version__
from openmeta.cli import advice, analyses, browsing, experiments, hardness, models, qualities, sharing, upkeep
from openmeta.cli.common import Settings, with_flags_repeated
from openmeta.errors import OpenMetaError


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Whole sentences, where typer would cut each to one line."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in self.commands.items()])


app = typer.Typer(
    cls=_Commands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (experiments, analyses, models, advice, hardness, qualities, browsing, sharing, upkeep):
    app.add_typer(commands.app)

_GLOBAL_OPTIONS = ("--cache", "--server")
# Commands without arguments of their own, where `--flow j48 oner` can only mean two flows.
_LIST_COMMANDS = (["run"], ["publish"], ["delete"], ["export"], ["pull", "runs"], ["list", "runs"], ["list", "tasks"])


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    cache: Annotated[
        str | None, typer.Option(metavar="DIR", help="The cache [default: $OPENMETA_CACHE or ./cache].")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="The OpenML server [default: $OPENMETA_SERVER or openml.org].")
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Ask questions about learning algorithms: reuse what anyone ran, run only what is missing.

    Start with `openmeta demo`. Results go to standard output, and notes to standard error.
    """
    if version or context.invoked_subcommand is None:
        print(f"openmeta {__version__}" if version else context.get_help())
        raise typer.Exit
    context.obj = Settings(cache, server)


class _Notes(logging.Handler):
    """Looks up standard error for each note, so that notes appear above a progress bar that redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(_one_line(record.getMessage()), file=sys.stderr)


def main() -> None:
    # Arrow's own allocator keeps what it has freed, and takes 1 GiB of whatever `ulimit -v` allows.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        # Windows would write to a pipe or a file in a code page that lacks most letters.
        encoding = "utf-8" if sys.platform == "win32" else None
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(execute(sys.argv[1:]))


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    logger, notes = logging.getLogger("openmeta"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        status = app(_rearranged(arguments), prog_name="openmeta", standalone_mode=False) or 0
        sys.stdout.flush()
        if status == 130:  # typer's word for Ctrl-C
            raise KeyboardInterrupt
        return int(status)
    except (KeyboardInterrupt, typer.Abort):
        return _fail("interrupted; what had finished is kept, and the same command goes on from there", 130)
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except OpenMetaError as error:
        return _fail(str(error), 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except MemoryError:
        return _fail("out of memory", 1)
    finally:
        logger.removeHandler(notes)


def _fail(message: str, status: int) -> int:
    print(f"error: {_one_line(message)}", file=sys.stderr)
    return status


def _one_line(text: str) -> str:
    """Names from files and servers must not move the terminal's cursor."""
    return "".join(each if each.isprintable() else " " if each.isspace() else repr(each)[1:-1] for each in text)


def _rearranged(arguments: Sequence[str]) -> list[str]:
    """Let the global options stand anywhere, and one flag take several values."""
    first: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        if word.partition("=")[0] in _GLOBAL_OPTIONS:
            first += [word] if "=" in word else [word, next(words, "")]
        else:
            rest.append(word)
    takes_lists = any(rest[: len(command)] == command for command in _LIST_COMMANDS)
    return first + (with_flags_repeated(rest) if takes_lists else rest)
