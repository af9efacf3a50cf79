"""`contrib.seq2seq`: decoders that run in a loop, their helpers, attention and beam search."""
