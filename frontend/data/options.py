"""The options of a dataset. All but the statistics are hints, and none changes the elements."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, NamedTuple, Self


class _Group:
    """Named settings. Setting an unknown name is an error."""

    _defaults: ClassVar[dict[str, Any]]

    def __init__(self) -> None:
        vars(self).update(copy.deepcopy(self._defaults))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._defaults:
            raise AttributeError(f"Cannot set the property {name} on {type(self).__name__}.")
        vars(self)[name] = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    __hash__ = None  # type: ignore[assignment]

    def merge(self, options: Self) -> Self:
        """The settings of both. They must not differ in one that both have set."""
        if type(options) is not type(self):
            raise TypeError(f"Cannot merge {type(options)} into {type(self)}")
        merged = type(self)()
        for name, default in self._defaults.items():
            own, other = getattr(self, name), getattr(options, name)
            if isinstance(default, _Group):
                own = own.merge(other)
            elif own == default:
                own = other
            elif other not in (own, default):
                raise ValueError(f"Cannot merge incompatible values ({own} and {other}) of option: {name}")
            setattr(merged, name, own)
        return merged


class MapVectorizationOptions(_Group):
    """Hints on mapping whole batches."""

    _defaults = dict.fromkeys(["enabled", "use_choose_fastest"])


class OptimizationOptions(_Group):
    """Hints on rewriting a pipeline."""

    _defaults = dict.fromkeys(
        """apply_default_optimizations autotune autotune_algorithm autotune_buffers autotune_cpu_budget
        filter_fusion filter_with_random_uniform_fusion hoist_random_uniform map_and_batch_fusion
        map_and_filter_fusion map_fusion map_parallelization noop_elimination parallel_batch
        shuffle_and_repeat_fusion""".split()  # noqa: SIM905
    ) | {"map_vectorization": MapVectorizationOptions()}


class ThreadingOptions(_Group):
    """Hints on a pipeline's threads."""

    _defaults = dict.fromkeys(["max_intra_op_parallelism", "private_threadpool_size"])


class DistributeOptions(_Group):
    """Hints on spreading a pipeline over workers."""

    _defaults = {"auto_shard": True, "num_devices": None}


class StatsOptions(_Group):
    """Where statistics go, and how their tags start. `counter_prefix` and `latency_all_edges` are hints."""

    _defaults = {"aggregator": None, "prefix": "", "counter_prefix": "", "latency_all_edges": None}


class Options(_Group):
    """Hints for `Dataset.with_options`."""

    _defaults = {
        "experimental_deterministic": None,
        "experimental_distribute": DistributeOptions(),
        "experimental_optimization": OptimizationOptions(),
        "experimental_slack": None,
        "experimental_stateful_whitelist": None,
        "experimental_stats": StatsOptions(),
        "experimental_threading": ThreadingOptions(),
    }


class PrivateThreadPool(NamedTuple):
    """A hint: each prefetching stage has one thread of its own."""

    num_threads: int
    display_name: str | None = None
    max_intra_op_parallelism: int = 1


def override_threadpool(dataset: Any, thread_pool: PrivateThreadPool) -> Any:
    """`dataset`, since `thread_pool` is a hint."""
    return dataset
