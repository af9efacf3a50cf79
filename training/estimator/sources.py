"""What an input function returns, as batches of features and labels."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.data.dataset import Dataset
from graphlift.frontend.data.iterators import make_initializable_iterator
from graphlift.training.estimator.spec import ModeKeys
from graphlift.training.monitoring.protocol import SessionRunHook


class _DatasetInitializerHook(SessionRunHook):
    def __init__(self, iterator: Any) -> None:
        self._initializer = iterator.initializer

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._initializer)


class Source:
    """A dataset, or the tensors of a batch. `hooks` start it."""

    def __init__(self, given: Any, mode: str) -> None:
        self._given, self._mode = given, mode
        self.iterator = make_initializable_iterator(given) if isinstance(given, Dataset) else None
        self.hooks: list[SessionRunHook] = [_DatasetInitializerHook(self.iterator)] if self.iterator else []

    def take(self) -> tuple[Any, Any]:
        """The features and labels of a batch. Of a dataset, each call takes another."""
        batch = self.iterator.get_next() if self.iterator else self._given
        if isinstance(batch, list | tuple) and len(batch) != 2:
            raise ValueError("input_fn should return (features, labels) as a len 2 tuple.")
        features, labels = batch if isinstance(batch, list | tuple) else (batch, None)
        return features, None if self._mode == ModeKeys.PREDICT else labels
