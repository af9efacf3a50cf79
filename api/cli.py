"""The `graphlift` command."""

import argparse
import os
import sys

from graphlift.commands import artefacts, checking, comparison, switches, targets


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of the whole, and that of each sub-command."""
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
    switches.add_switches(run)
    switches.add_job_options(run)
    checking.add_commands(commands)
    comparison.add_commands(commands)
    artefacts.add_commands(commands)
    targets.add_commands(commands)
    return parser, commands.choices


def _split_program(arguments: list[str], parser: argparse.ArgumentParser) -> tuple[list[str], list[str]]:
    """Cut off the program that a command starts, whose arguments argparse must neither read nor tidy."""
    with_value = {name for action in parser._actions if action.nargs != 0 for name in action.option_strings}
    for position, argument in enumerate(arguments[1:], 1):
        starts = argument in ("-", "--") or argument.startswith(("-m", "-c")) or not argument.startswith("-")
        if starts and arguments[position - 1] not in with_value:
            if arguments[0] == "compile" and targets.is_export(argument):  # It takes no arguments of its own.
                return arguments[:position] + arguments[position + 1 :], [argument]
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


def _choose_device(kind: str | None) -> None:
    """Fail before the program starts if the device is plainly absent. Each session checks again."""
    if kind == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    elif kind:
        from graphlift.lowering.targets.hardware import why_absent  # noqa: PLC0415 (JAX is slow to load)

        if reason := why_absent(kind):
            sys.exit(f"graphlift run: a {kind.upper()} was asked for, but {reason}")


def _run(options: argparse.Namespace) -> None:
    """Become the interpreter, so that argv, signals, tracebacks and the exit status are Python's own."""
    switches.pass_on(options)
    _choose_device(os.environ.get("GRAPHLIFT_DEVICE"))
    # XLA maps a step's temporaries afresh at each run, and with small pages the faults are costly.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    os.execv(sys.executable, [sys.executable, *_interpreter_options(), *options.program])


def main() -> None:
    """Run the sub-command named on the command line."""
    (parser, commands), ours, program = _parsers(), sys.argv[1:], list[str]()
    if ours[:1] in (["run"], ["compile"], ["compare"]):
        ours, program = _split_program(ours, commands[ours[0]])
    options = parser.parse_args(ours, argparse.Namespace(program=program))
    options.command(options)
