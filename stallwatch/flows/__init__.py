"""The dataflow: its steps, its checkpoints and its processes. The only importer of Bytewax."""
