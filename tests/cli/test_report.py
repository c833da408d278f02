"""`--report`: what the page says, and how a browser shows it."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

MARKUP = "<img src=x onerror=alert(1)>{{7*7}}"
LEVEL = '</td><script>document.title="ran"</script>'


def customers():
    rng = np.random.default_rng(0)
    middles = np.repeat([(25, 30e3, 2), (60, 35e3, 9), (40, 90e3, 4)], (20, 30, 50), axis=0)
    frame = pd.DataFrame(rng.normal(middles, (2, 3000, 0.3)), columns=["age", "收入", MARKUP])
    frame["plan"] = [LEVEL] * 20 + ["W" * 150] * 80
    frame["email"] = [f"person{row}@example.org" for row in range(100)]
    frame.loc[3, "age"] = np.nan
    return frame.round(2)


def report(run, frame, *options):
    frame.to_csv("in & out.csv", index=False)
    outcome = run("fit", "in & out.csv", "--report", "r.html", "-o", "o.csv", "--json", *options)
    assert outcome.code == 0, outcome.err
    assert "Glyph" not in outcome.err
    return Path("r.html").read_text("utf-8"), json.loads(outcome.out)


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.partition("<body>")[2])).split())


def picture_texts(page):
    encoded = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [" ".join(ElementTree.fromstring(base64.b64decode(e)).itertext()) for e in encoded]


def test_the_page_has_the_whole_answer(run):
    page, summary = report(run, customers(), "-k", "2-5", "--scale")
    text = words(page)
    for phrase in ["3 clusters in in & out.csv", "99 of 100 rows", "3 did best", "email", "age: 1"]:
        assert phrase in text
    for cluster in summary["clusters"]:
        assert f"Cluster {cluster['cluster']} {cluster['share']:.0%} {cluster['size']} rows" in text
        assert cluster["description"][0] in text
        row = cluster["exemplars"][0]
        assert f"<td>{row + 2}</td><td>{customers().age[row]}</td>" in page
    clusters, scores = picture_texts(page)
    assert "收入" in clusters
    assert "Recommended: k = 3" in scores
    assert not re.search(r"https?:|<script|<link|@example", page)


def test_noise_gets_a_caution(run):
    noise = pd.DataFrame(np.random.default_rng(0).uniform(size=(200, 2)), columns=["a", "b"])
    assert "no more clustered than noise" in words(report(run, noise, "-k", "1-3")[0])


def test_many_zones_are_a_table_and_a_map(run):
    values = np.random.default_rng(0).uniform(1, 9, (200, 3))
    frame = pd.DataFrame(values, columns=["lat", "lon", "tons"])
    page, _ = report(run, frame, "-k", 40, "--latlon", "lat,lon", "--weight", "tons")
    assert page.count('<td class="words">') == 40
    assert "tons" in picture_texts(page)[0]


def test_odd_bytes_in_names_are_spelt_out(run):
    assert run("fit", "-k", 1, "--report", "r.html", stdin=b"caf\xe9\x1b,x\n1,5\n7,2\n").code == 0
    page = Path("r.html").read_text("utf-8")
    assert r"caf\xe9\x1b" in words(page)
    assert r"caf\xe9\x1b" in picture_texts(page)[0]


def test_refusals(run):
    Path("in.html").write_text("a\n1\n")
    run("fit", "in.html", "-k", 1, "--report", "r.pdf").refused("--report", ".html")
    run("fit", "in.html", "-k", 1, "--report", "in.html").refused("would replace the input")


# The report itself runs no scripts, so a page around it looks at it in frames of two widths.
INSPECTOR = """\
<iframe src="r.html" width="1280" height="900"></iframe>
<iframe src="r.html" width="360" height="700"></iframe>
<pre></pre>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.title,
    text: page.body.innerText,
    scripts: page.scripts.length,
    pictures: [...page.images].map(image => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cardColumns: new Set([...page.querySelectorAll(".card")].map(card => card.offsetLeft)).size,
  })));
</script>
"""


def test_in_a_browser(run, tmp_path):
    browser = shutil.which("chromium")
    if browser is None:
        (pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip)("needs chromium")
    report(run, customers(), "-k", "2-5", "--scale")
    Path("inspector.html").write_text(INSPECTOR)
    options = [
        "--headless",
        "--no-sandbox",  # It cannot start as root otherwise.
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command = [browser, *options, "--dump-dom", (tmp_path / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    desktop, phone = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.S)[1]))
    assert (desktop["cardColumns"], phone["cardColumns"]) == (3, 1)
    for seen in (desktop, phone):
        assert seen["title"] == "3 clusters in in & out.csv"
        assert (seen["scripts"], seen["pictures"], seen["overflow"]) == (0, [True, True], 0)
        assert MARKUP in seen["text"]
        assert LEVEL in seen["text"]
