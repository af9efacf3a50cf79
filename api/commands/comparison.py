"""`graphlift compare`."""

import argparse
import json
import os
import sys

from graphlift.commands.switches import add_switches, pass_on

DIFFERS, FAILED = 1, 2


def _run(text: str) -> int | str:
    if text != "training" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, or `training`, but is {text!r}")
    return text if text == "training" else int(text)


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and below 1, but is {text!r}")
    return float(text)


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "compare",
        help="replay one run of a program under your old TensorFlow, and compare the results",
        description="Replay one run of a program under your old TensorFlow, from the same variables, inputs "
        f"and random draws. The status is 0 if the results agree, {DIFFERS} if they differ, and {FAILED} if "
        "there is no answer.",
        usage="graphlift compare --reference PYTHON [OPTIONS] (SCRIPT | -m MODULE) [ARGS ...]",
        allow_abbrev=False,
    )
    parser.set_defaults(command=_compare, parser=parser)
    parser.add_argument("--reference", required=True, metavar="PYTHON", help="one that has TensorFlow 1.x")
    parser.add_argument(
        "--run",
        type=_run,
        default=1,
        metavar="N",
        help="which of the runs that compute something, from 1; or `training` for the first training step",
    )
    parser.add_argument(
        "--tolerance", type=_tolerance, default=1e-3, help="as a share of a tensor's largest entry (1e-3)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--allow-programs",
        action="store_true",
        help="let the script start other programs, whose writes are real",
    )
    add_switches(parser)


def _compare(options: argparse.Namespace) -> None:
    from graphlift.training.comparing.command import compare_program  # noqa: PLC0415
    from graphlift.training.comparing.report import describe  # noqa: PLC0415

    theirs = dict(os.environ)  # The reference gets neither the import hook nor the switches.
    pass_on(options)
    try:
        report = compare_program(
            options.program, options.reference, theirs, options.run, options.tolerance, options.allow_programs
        )
    except RuntimeError as error:
        print(f"graphlift compare: {error}", file=sys.stderr)
        sys.exit(FAILED)
    print(json.dumps(report, indent=1) if options.json else "\n".join(describe(report)))
    sys.exit(0 if report["agrees"] else DIFFERS)
