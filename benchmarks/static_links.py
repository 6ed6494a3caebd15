"""The role2vec paper's table: AUC of static link prediction on twelve graphs, with the mean operator.

python -m benchmarks.static_links [--seeds 10] [--tune] [--per-node] [GRAPH ...]
"""

import argparse
import sys

import pandas as pd

from attrwalk_stream import evaluate
from benchmarks.streams import DATA, print_header, print_row

# The file, and the paper's role2vec.
GRAPHS = {
    "biogrid-human": ("static/bio-grid-human.edges", 0.877),
    "bn-cat": ("static/bn-cat-mixed-species_brain_1.edges", 0.710),
    "ca-CSphd": ("static/ca-CSphd.mtx", 0.838),
    "eco-everglades": ("static/eco-everglades.edges", 0.762),
    "eco-fweb-baydry": ("static/eco-foodweb-baydry.edges", 0.681),
    "ia-radoslaw-email": ("temporal/ia-radoslaw-email.edges", 0.867),
    "inf-USAir97": ("static/inf-USAir97.mtx", 0.884),
    "soc-anybeat": ("static/soc-anybeat.edges", 0.961),
    "soc-dolphins": ("static/soc-dolphins.mtx", 0.656),
    "fb-Yale4": ("static/socfb-Yale4.mtx", 0.793),
    "fb-nips-ego": ("static/socfb-nips-ego.edges", 0.998),
    "web-EPA": ("static/web-EPA.edges", 0.926),
}
REQUIRED = {"roles": 0.81, "full": 0.85}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(GRAPHS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--tune", action="store_true", help="choose φ and the walk for each graph and seed")
    parser.add_argument("--per-node", action="store_true", help="also DeepWalk, node2vec and LINE")
    options = vars(parser.parse_args())
    rows = {}
    for name in options.pop("graphs"):
        path, published = GRAPHS[name]
        results = evaluate(DATA / path, protocol="static", **options).results.query("metric == 'auc'")
        rows[name] = {"paper": published} | dict(zip(results["model"], results["value"], strict=True))
        if len(rows) == 1:
            print_header("Graph", *rows[name])
        print_row(name, *(f"{auc:.3f}" for auc in rows[name].values()))
    means = pd.DataFrame(rows).mean(axis=1)
    print_row("Mean", *(f"{auc:.3f}" for auc in means))
    sys.exit(len(rows) == len(GRAPHS) and any(means[model] < least for model, least in REQUIRED.items()))


if __name__ == "__main__":
    main()
