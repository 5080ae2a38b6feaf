"""Assembles the commands, and maps their errors and signals to exit statuses."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter

from morphlab import __version__
from morphlab.cli.commands import (
    assess_demorphing,
    assess_detector,
    bench,
    calibrate,
    claims,
    defenses,
    experiments,
    fetch,
    serve,
    study,
    train,
)
from morphlab.cli.help import RegistryHelpFormatter
from morphlab.errors import InputError, MorphlabError
from morphlab.plugins import load_plugins

_COMMANDS: Sequence[Callable[..., None]] = (
    serve.serve,
    experiments.morph,
    experiments.compare,
    experiments.sweep,
    experiments.noise,
    experiments.identity,
    experiments.reconstruct,
    defenses.demorph,
    defenses.detect,
    study.study,
    claims.claims,
    fetch.fetch,
    calibrate.calibrate,
    train.train,
    bench.bench,
)
_ASSESS_COMMANDS: Sequence[Callable[..., None]] = (
    assess_detector.assess_detector,
    assess_demorphing.assess_demorpher,
    assess_demorphing.assess_reference,
)


def create_app() -> App:
    """Return the application with every command registered. Its errors propagate to the caller."""
    app = App(
        name="morphlab",
        help="A lab for diffusion face morphs, for study and teaching.",
        version=f"morphlab {__version__}",
        default_parameter=Parameter(negative=(), allow_repeating=True),
        help_format="plaintext",
        help_formatter=RegistryHelpFormatter(),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    assess_app = App(name="assess", help="Measure a defence on a directory of subjects.")
    for parent, commands in ((app, _COMMANDS), (assess_app, _ASSESS_COMMANDS)):
        for index, command in enumerate(commands):
            parent.command(command, name=command.__name__.removeprefix("assess_"), sort_key=index)
    app.command(assess_app)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command.

    Args:
        arguments: The command line without the program name. Defaults to `sys.argv[1:]`.

    Returns:
        The exit status: 0, 2 after a one-line error message, or 130 after an interrupt.
    """
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    _configure_process()
    try:
        load_plugins()
        if tokens in ([], ["assess"]):
            raise InputError("A command is required (see --help).")
        create_app()(tokens)
    except (MorphlabError, CycloptsError) as error:
        print("morphlab:", " ".join(_describe_error(error).splitlines()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _describe_error(error: Exception) -> str:
    """Return the message of `error`, or of the `MorphlabError` that cyclopts caught from a converter."""
    if isinstance(error, MorphlabError):
        return str(error)
    if isinstance(error.__cause__, MorphlabError):
        return str(error.__cause__)
    if isinstance(error, MissingArgumentError) and error.argument:
        name = error.argument.name if error.argument.index is None else error.argument.name.lstrip("-").upper()
        return f"A value for {name} is required (see --help)."
    return f"{error} (see --help)"


def _configure_process() -> None:
    # Raising KeyboardInterrupt unwinds the stack, which deletes uploads and temporary files. nohup ignores SIGHUP.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # A file name that is not UTF-8 contains surrogates, which the default error handler cannot encode.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and Gradio allocates a million long-lived objects; scanning them takes seconds.
    gc.set_threshold(50_000)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    # Triton, which torchvision imports, reports its objects as leaks unless they are collected.
    if "triton" not in sys.modules:
        gc.freeze()
