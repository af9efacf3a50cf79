"""`graphlift show` and `graphlift export`."""

import argparse
import signal
import sys


def add_commands(commands: argparse._SubParsersAction) -> None:
    text = "print the signatures, shapes and variables of a saved graph, a SavedModel or a checkpoint"
    show = commands.add_parser("show", help=text, description=text[0].upper() + text[1:] + ".")
    show.set_defaults(command=_show)
    show.add_argument("path", metavar="PATH")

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
    from graphlift.formats.errors import OpError  # noqa: PLC0415
    from graphlift.training.saved_model.artefacts import read_artefact  # noqa: PLC0415
    from graphlift.training.saved_model.description import describe  # noqa: PLC0415

    try:
        lines = describe(read_artefact(options.path))
    except (OSError, ValueError, OpError) as error:
        sys.exit(f"graphlift show: {getattr(error, 'message', error)}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends the command quietly.
    print(*lines, sep="\n")


def _export(options: argparse.Namespace) -> None:
    from graphlift.formats.errors import OpError  # noqa: PLC0415
    from graphlift.training.export.converting import convert  # noqa: PLC0415

    try:
        lines = convert(
            options.path, options.out, options.input, options.output, options.tags, options.samples
        )
    except (OSError, ValueError, RuntimeError, AssertionError, OpError) as error:
        sys.exit(f"graphlift export: {getattr(error, 'message', error)}")
    print(*lines, f"Wrote {options.out}", sep="\n")
