"""Embeddings of sequences and bags of ids."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.composites import is_sparse
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.math.reductions import reduce_mean
from graphlift.frontend.ops.nn.embedding import embedding_lookup, embedding_lookup_sparse
from graphlift.frontend.slim.variables import model_variable
from graphlift.frontend.slim.weightless import dense_to_sparse
from graphlift.frontend.variables.scope import variable_scope


def _table(vocab_size: int | None, embed_dim: int | None, reuse: Any, **options: Any) -> Any:
    sizes = [vocab_size, embed_dim]
    if None in sizes and not reuse:
        raise ValueError(f"Must specify vocab size and embedding dimension when not reusing. Got {sizes}")
    return model_variable("embeddings", None if None in sizes else sizes, **options)


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """A learned vector for each id. `unique` is a hint."""
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = _table(
            vocab_size,
            embed_dim,
            reuse,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        return embedding_lookup(table, ids)


def bow_encoder(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The mean of the learned vectors of each row's ids. With `sparse_lookup`, a dense 0 is padding."""
    with variable_scope(scope, "bow_encoder", [ids], reuse=reuse):
        table = _table(
            vocab_size,
            embed_dim,
            reuse,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        if sparse_lookup:
            return embedding_lookup_sparse(
                [table], ids if is_sparse(ids) else dense_to_sparse(ids), None, combiner="mean"
            )
        if is_sparse(ids):
            raise TypeError(f"ids are expected to be dense Tensor, got: {ids}")
        return reduce_mean(embedding_lookup(table, convert_to_tensor(ids)), 1)
