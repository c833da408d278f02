"""A tree of topics, with the top terms of each node. Needs scikit-learn, for TF-IDF.

    python topics.py [FILE]

FILE has one document a line. Without it, the documents are docstrings of Python's own library.
"""

import inspect
import logging
import math
import os
import re
import socket
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer

import bisectkm

if len(sys.argv) > 1:
    documents = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
else:
    owners = [math, os, re, str, logging, logging.Logger, socket, socket.socket]
    members = [member for owner in owners for _, member in inspect.getmembers(owner, callable)]
    documents = sorted({inspect.getdoc(member) or "" for member in members})

vectorizer = TfidfVectorizer(stop_words="english", min_df=2, max_df=0.25, sublinear_tf=True)
X = vectorizer.fit_transform(documents)  # Sparse, and it stays so.
X = X[X.getnnz(axis=1) > 0]  # A document without a single term has no topic.
terms = vectorizer.get_feature_names_out()

nodes = bisectkm.bisect(X, 10, metric="cosine").nodes

waiting = [(0, 0)]
while waiting:
    node, depth = waiting.pop()
    top = terms[nodes.center[node].argsort()[::-1][:5]]
    print(f"{'  ' * depth}{nodes.size[node]}: {' '.join(top)}")
    waiting += [(child, depth + 1) for child in nodes.children[node][::-1] if child >= 0]
