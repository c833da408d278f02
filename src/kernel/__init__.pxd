# Inline kernels, compiled once for each CPU level.
