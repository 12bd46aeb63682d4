"""The parts of LFH's hypergraph layer and of its stages."""
