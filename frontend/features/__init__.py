"""Feature columns, and the descriptions of tabular data that go with them."""
