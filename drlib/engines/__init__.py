"""Physics engines: each steps a batch of copies of one robot."""
