# Means, SSE and distances, given the labels or the centres.
