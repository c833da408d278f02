"""Pictures up to the PNG, beside plain matplotlib: python benchmarks/pictures.py"""

import io

from common import best_time, blobs, header, ms, row, times  # isort: skip

from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram
from sklearn.decomposition import PCA

import bisectkm
from bisectkm import plot

#: Rows, columns and clusters
SHAPES = [(1000, 2, 2), (500_000, 1, 50), (500_000, 5, 5000), (100_000, 100, 50), (10_000, 1000, 2)]


def png(draw, *arguments):
    figure = Figure(layout="constrained")
    draw(*arguments, ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def scatter(X, tree, ax):
    place = PCA(2).fit(X).transform if X.shape[1] > 2 else lambda rows: rows[:, [0, -1]]
    ax.scatter(*place(X).T, c=tree.labels, s=3, linewidths=0)
    ax.scatter(*place(tree.centers).T, c="black", marker="^")


def branches(tree, ax):
    dendrogram(tree.linkage(), 25, "lastp", orientation="left", ax=ax)


def compare(name, work, ours, theirs, *arguments):
    seconds = [best_time(lambda f=f: png(f, *arguments), 0.2)[0] for f in (ours, theirs)]
    row([name, work, *map(ms, seconds), times(seconds[1] / seconds[0])])


def main():
    title = "Pictures, beside plain matplotlib, with scikit-learn's PCA or SciPy's dendrogram"
    header(title, "Picture", "Data", "bisectkm, ms", "Peer, ms", "Ratio")
    for rows, d, k in SHAPES:
        X = blobs(rows, d, 100)
        tree = bisectkm.bisect(X, k)
        compare("`clusters`", f"{rows:,} x {d:,}, k={k}", plot.clusters, scatter, X, tree)
        if k > 50:
            compare("`dendrogram`", f"k={k}", plot.dendrogram, branches, tree)
            compare("`elbow`", f"k={k}", plot.elbow, lambda t, ax: ax.plot(t.sse_curve), tree)


if __name__ == "__main__":
    main()
