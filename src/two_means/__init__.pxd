# The parts of a split that are the same at every CPU level.
