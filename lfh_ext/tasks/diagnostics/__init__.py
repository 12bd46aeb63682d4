"""What a reader needs to judge a model of nodes: baselines, sampling errors, copies, and which
columns mattered. Classes and numbers share all of it."""
