"""The command line: parse, call one pipeline function, print."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from rsclass.errors import (
    OUT_OF_MEMORY_MESSAGE,
    OptionError,
    RsclassError,
    is_out_of_memory,
    redact_secrets,
)
from rsclass.version import VERSION

# Each command is a function in the module of the same name, which is imported on demand.
_COMMANDS = (
    "classify",
    "fit",
    "batch",
    "change",
    "relabel",
    "assess",
    "areas",
    "polygons",
    "info",
    "cluster",
)


class _CommandGroup(click.Group):
    """Loads commands lazily, and converts expected exceptions to one-line messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"rsclass.cli.{name}"), name) if name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return self._invoke_command(ctx)
        except click.UsageError as error:  # it may quote an argument
            raise click.UsageError(redact_secrets(error.format_message()), error.ctx) from None
        except OptionError as error:
            raise click.UsageError(str(error)) from error
        except UnicodeEncodeError as error:  # GDAL accepts only UTF-8 paths
            raise click.ClickException(f"{error.object} is not valid UTF-8. Rename it.") from error
        except BrokenPipeError:
            raise  # click exits without a message, as `| head` expects
        except (RsclassError, OSError) as error:
            raise click.ClickException(redact_secrets(str(error))) from error
        except KeyboardInterrupt as error:
            raise click.ClickException("Interrupted. Unfinished files were removed.") from error

    def _invoke_command(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if is_out_of_memory(error):  # which a reader or writer may have blamed on its file
                raise RsclassError(OUT_OF_MEMORY_MESSAGE) from error
            raise


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="rsclass")
def rsclass() -> None:
    """Turn satellite scenes into named land-cover maps."""


def main() -> None:
    """Run the command line, with process-wide settings that library code must not change."""
    # OpenBLAS would busy-wait on every core while NumPy is imported; rsclass has a thread pool.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["NUMBA_OPT"] = "0"  # numba's machine code is never run, so skip optimising it
    gc.set_threshold(200_000)  # imports allocate many objects but no cyclic garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # not nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        rsclass(prog_name="rsclass")
    finally:
        gc.freeze()  # skips the garbage collection at interpreter exit
