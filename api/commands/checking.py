"""`graphlift check`."""

import argparse
import json
import signal
import sys

LACKING, UNREAD = 1, 2


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "check",
        help="list what a program or a saved graph needs and graphlift lacks, without running it",
        description="List the names, arguments and ops that graphlift lacks. Nothing is run or imported. "
        f"The status is 0 if nothing is lacking, {LACKING} if something is, and {UNREAD} if a file cannot "
        "be read.",
    )
    parser.set_defaults(command=_check)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a script, notebook, saved graph or folder")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _check(options: argparse.Namespace) -> None:
    from graphlift.checking.findings import UNREADABLE  # noqa: PLC0415
    from graphlift.checking.paths import check_paths  # noqa: PLC0415

    files = check_paths(options.paths)
    findings = [finding for found in files.values() for finding in found]
    serious = [finding for finding in findings if not finding.guarded]
    if options.json:
        lines = [json.dumps({"files": list(files), "findings": [x._asdict() for x in findings]}, indent=1)]
    else:
        lines = [f"{finding}{' (guarded)' * finding.guarded}" for finding in findings]
        stopped = len({finding.path for finding in serious})
        verdict = (
            f"{len(serious)} finding(s) in {stopped}" if serious else "nothing that they need is lacking"
        )
        lines.append(f"Checked {len(files)} file(s): {verdict}.")
    previous = signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends the command quietly.
    print(
        "\n".join(lines).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding),
        flush=True,
    )
    signal.signal(signal.SIGPIPE, previous)
    sys.exit(UNREAD if any(x.kind == UNREADABLE for x in serious) else LACKING if serious else 0)
