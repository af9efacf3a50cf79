"""What the command asks of the process that it starts. Nothing here imports JAX."""

from __future__ import annotations

import json
import os
from typing import NamedTuple

VARIABLE = "GRAPHLIFT_COMPILE_JOB"


class Job(NamedTuple):
    target: str
    target_file: str | None
    estimate: bool
    allow_programs: bool
    scratch: str

    @property
    def outcome(self) -> str:
        """The file for the report, or for `{"error": MESSAGE}`."""
        return os.path.join(self.scratch, "outcome.json")

    @classmethod
    def from_environment(cls) -> Job:
        return cls(*json.loads(os.environ[VARIABLE]))
