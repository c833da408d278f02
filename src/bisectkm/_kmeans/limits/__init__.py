"""k-means under limits on the clusters' sizes and radii."""
