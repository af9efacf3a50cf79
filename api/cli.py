"""The `graphlift` command."""

import argparse
import os
import signal
import sys

from graphlift import hook

#: The options of `run` that switch the runtime: the environment variable that each sets, and its help.
_SWITCHES = {
    "--interpret": ("GRAPHLIFT_INTERPRET", "run op by op without compiling, for debugging"),
    "--shard-variables": ("GRAPHLIFT_SHARD_VARIABLES", "divide each large variable among the devices"),
    "--gather-zeros": ("GRAPHLIFT_GATHER_ZEROS", "an out-of-range gather gives zeros, as on a GPU"),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("graphlift", description="Run TensorFlow 1.x graph programs on JAX.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    run = commands.add_parser(
        "run",
        help="run a Python program in which `import tensorflow` gives graphlift",
        description="Run a program as `python` does, except that `import tensorflow` gives graphlift.",
        usage="graphlift run [OPTIONS] (SCRIPT | -m MODULE | -c CODE) [ARGS ...]",
        allow_abbrev=False,
    )
    run.set_defaults(command=_run, parser=run)
    run.add_argument(
        "--no-legacy-names", action="store_true", help="do not restore names removed from NumPy and SciPy"
    )
    for option, (variable, text) in _SWITCHES.items():
        run.add_argument(option, dest=variable, action="store_true", help=text)
    text = "print the signatures, shapes and variables of a saved graph, a SavedModel or a checkpoint"
    show = commands.add_parser("show", help=text, description=text[0].upper() + text[1:] + ".")
    show.set_defaults(command=_show)
    show.add_argument("path", metavar="PATH")
    _add_export(commands)
    return parser


def _add_export(commands: argparse._SubParsersAction) -> None:
    text = "compile a frozen graph, a MetaGraph with its checkpoint, or a SavedModel, and check the result"
    export = commands.add_parser("export", help=text, description=text[0].upper() + text[1:] + ".")
    export.set_defaults(command=_export)
    export.add_argument("path", metavar="PATH")
    export.add_argument("--out", required=True, metavar="DIR", help="a directory that is new or empty")
    many = {"action": "append", "default": []}
    export.add_argument("--input", **many, metavar="NAME[=SHAPE]", help="a tensor to feed, as in x=?,28,28")
    export.add_argument(
        "--output", **many, metavar="NAME", help="a tensor to compute, in place of signatures"
    )
    export.add_argument("--tags", type=lambda text: text.split(","), help="which graph of a SavedModel")
    export.add_argument("--samples", metavar="FILE", help="an .npz file of inputs to check on, by their keys")


def _show(options: argparse.Namespace) -> None:
    from graphlift.formats.errors import OpError  # noqa: PLC0415 (`run` must start at once)
    from graphlift.training.saved_model.artefacts import read_artefact  # noqa: PLC0415
    from graphlift.training.saved_model.description import describe  # noqa: PLC0415

    try:
        lines = describe(read_artefact(options.path))
    except (OSError, ValueError, OpError) as error:
        sys.exit(f"graphlift show: {getattr(error, 'message', error)}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends the command quietly.
    print(*lines, sep="\n")


def _export(options: argparse.Namespace) -> None:
    from graphlift.formats.errors import OpError  # noqa: PLC0415 (`run` must start at once)
    from graphlift.training.export.converting import convert  # noqa: PLC0415

    try:
        lines = convert(
            options.path, options.out, options.input, options.output, options.tags, options.samples
        )
    except (OSError, ValueError, RuntimeError, AssertionError, OpError) as error:
        sys.exit(f"graphlift export: {getattr(error, 'message', error)}")
    print(*lines, f"Wrote {options.out}", sep="\n")


def _split_program(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Cut off the program that `run` starts, whose arguments argparse must neither read nor tidy."""
    if arguments[:1] == ["run"]:
        for position, argument in enumerate(arguments[1:], 1):
            if argument in ("-", "--") or argument.startswith(("-m", "-c")) or not argument.startswith("-"):
                return arguments[:position], arguments[position:]
    return arguments, []


def _interpreter_options() -> list[str]:
    """The options, such as `-u`, in `python -u -m graphlift`."""
    if sys.flags.ignore_environment or sys.flags.no_site:
        return []  # These would keep the hook from loading; pipx starts commands with -E.
    options = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv)]
    if options and options[-1].startswith("-") and options[-1].endswith(("m", "c")):
        options[-1] = options[-1][:-1]
    return [option for option in options if option != "-"]


def _run(options: argparse.Namespace) -> None:
    """Become the interpreter, so that argv, signals, tracebacks and the exit status are Python's own."""
    if options.program in ([], ["--"], ["-m"], ["-c"]):
        options.parser.error("give a script to run, or -m and a module, or -c and code")
    os.environ.update({variable: "1" for variable, _ in _SWITCHES.values() if getattr(options, variable)})
    hook.install_in_children(False if options.no_legacy_names else None)
    os.execv(sys.executable, [sys.executable, *_interpreter_options(), *options.program])


def main() -> None:
    """Run the sub-command named on the command line."""
    ours, program = _split_program(sys.argv[1:])
    options = _parser().parse_args(ours, argparse.Namespace(program=program))
    options.command(options)
