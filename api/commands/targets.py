"""`graphlift targets` and `graphlift compile`."""

import argparse
import dataclasses
import json
import os
import sys
import textwrap

from graphlift.commands.switches import add_switches, pass_on

DOES_NOT_FIT, FAILED = 1, 2


def _size(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, but is {text!r}")
    return int(text)


def add_commands(commands: argparse._SubParsersAction) -> None:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "--target-file", metavar="FILE", help="a TOML file that adds or replaces a generation"
    )
    shared.add_argument("--json", action="store_true", help="print JSON")

    text = "list the TPUs that `compile` knows, and the devices of this machine"
    targets = commands.add_parser("targets", parents=[shared], help=text, description=f"L{text[1:]}.")
    targets.set_defaults(command=_targets)

    parser = commands.add_parser(
        "compile",
        parents=[shared],
        help="tell whether a training step or an export fits on a TPU, without one",
        description="Compile a program's training step, or an export, for a TPU that need not be here. "
        f"The status is 0 if it fits, {DOES_NOT_FIT} if it does not, and {FAILED} if there is no answer.",
        usage="graphlift compile --target TARGET [OPTIONS] ((SCRIPT | -m MODULE) [ARGS ...] | EXPORT_DIR)",
        allow_abbrev=False,
    )
    parser.set_defaults(command=_compile, parser=parser)
    parser.add_argument("--target", required=True, help="such as v3-8, v5litepod-16 or v5e:2x4")
    parser.add_argument(
        "--estimate", action="store_true", help="use no libtpu, and take the memory from XLA's CPU compiler"
    )
    parser.add_argument(
        "--allow-programs",
        action="store_true",
        help="let the script start other programs, whose writes are real",
    )
    add_switches(parser, without=("--device", "--interpret"))
    export = parser.add_argument_group("for an export")
    export.add_argument("--signature", metavar="NAME", help="the one to compile, if not the default")
    export.add_argument(
        "--batch-size", type=_size, metavar="N", help="for each input's first size, if unknown"
    )
    export.add_argument(
        "--input", action="append", default=[], metavar="NAME=SHAPE", help="an input's sizes, as in x=8,28,28"
    )


def is_export(argument: str) -> bool:
    """Whether the first word of a program names a model, which Python could not run."""
    is_folder = os.path.isdir(argument) and not os.path.exists(os.path.join(argument, "__main__.py"))
    return is_folder or "://" in argument or argument.endswith((".pb", ".pbtxt"))


def _compile(options: argparse.Namespace) -> None:
    from graphlift.training.compiling.command import compile_program, export_program  # noqa: PLC0415
    from graphlift.training.compiling.report import describe  # noqa: PLC0415

    pass_on(options)
    program = options.program
    if is_export(program[0]):
        program = export_program(program[0], options.signature, options.batch_size, options.input)
    elif options.signature or options.batch_size or options.input:
        options.parser.error(
            f"--signature, --batch-size and --input are for an export, which {program[0]} is not"
        )
    try:
        report = compile_program(
            program, options.target, options.target_file, options.estimate, options.allow_programs
        )
    except (ValueError, RuntimeError) as error:
        print(f"graphlift compile: {error}", file=sys.stderr)
        sys.exit(FAILED)
    print(json.dumps(report, indent=1) if options.json else "\n".join(describe(report)))
    sys.exit(0 if report["fits"] else DOES_NOT_FIT)


def _targets(options: argparse.Namespace) -> None:
    from graphlift.lowering.targets.hardware import has_libtpu  # noqa: PLC0415
    from graphlift.runtime.devices import list_local_devices  # noqa: PLC0415
    from graphlift.tpu_configs.generations import generations  # noqa: PLC0415
    from graphlift.tpu_configs.targets import slices  # noqa: PLC0415

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Looking must not fill a GPU.
    try:
        known, present = generations(options.target_file), list_local_devices()
    except (ValueError, RuntimeError) as error:
        sys.exit(f"graphlift targets: {error}")
    if options.json:
        listed = [dataclasses.asdict(g) | {"targets": [x.name for x in slices(g)]} for g in known]
        devices = [device._asdict() for device in present]
        print(json.dumps({"generations": listed, "devices": devices, "libtpu": has_libtpu()}, indent=1))
        return
    for g in known:
        print(
            f"{' or '.join([g.name, *g.aliases])}: a chip has {g.devices_per_chip} device(s) with "
            f"{g.usable_hbm_gib:g} GiB each, {g.bf16_teraflops:g} TFLOP/s and {g.hbm_gb_per_second:g} GB/s"
        )
        sizes = " ".join(f"{x.name}({x.topology})" for x in slices(g))
        print(textwrap.indent(textwrap.fill(sizes, 100, break_on_hyphens=False), "    "))
    print("\nThis machine:", *(f"{x.name} {x.physical_device_desc}".strip() for x in present), sep="\n    ")
    print(f"The TPU compiler, libtpu, is {'installed' if has_libtpu() else 'absent; graphlift[tpu] has it'}.")
