"""The graph: tensors, operations, their definitions, and the scopes in which they are built."""
