"""One shard's search, and the merge of all shards' answers."""
