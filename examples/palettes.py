"""Palettes of 16, 64 and 256 colours from one fit. Needs matplotlib, for Pillow and a photograph.

    python palettes.py [IMAGE]

Writes palette-16.png, palette-64.png and palette-256.png in the current folder.
"""

import sys

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

import bisectkm

path = sys.argv[1] if len(sys.argv) > 1 else get_sample_data("grace_hopper.jpg", asfileobj=False)
with Image.open(path) as file:
    photo = file.convert("RGB")
pixels = np.asarray(photo).reshape(-1, 3)  # uint8, which is read as it is.

tree = bisectkm.bisect(pixels, 256, select="gain")

for wanted in (16, 64, 256):
    cut = tree.cut(min(wanted, tree.n_clusters))  # No second look at the pixels.
    image = Image.frombytes("P", photo.size, cut.labels.astype(np.uint8).tobytes())
    image.putpalette(cut.centers.round().astype(np.uint8).tobytes())
    image.save(f"palette-{wanted}.png")
    print(f"{cut.n_clusters:3} colours: RMS error {np.sqrt(cut.sse / pixels.size):.1f} of 255")
