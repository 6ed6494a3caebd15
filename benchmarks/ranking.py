"""MRR on every public stream: beside an earlier release, and without vectors, types or weights.

    python -m benchmarks.ranking [--earlier FOLDER] [--validation] [--online] [--details] [STREAM …]

FOLDER is a checkout of the earlier release, whose libraries must be installed. `--details` makes the table of types
and weights instead. It exits with 1 if one of the floors below is not passed.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from attrwalk_stream import evaluate
from attrwalk_stream.evaluation.trial import Trial

sys.path.append(str(Path(__file__).parent))  # the earlier release runs this file too, and has other `benchmarks`
from streams import EVERY_STREAM, FOLDER, path_of, print_header, print_row, settings_of

SEEDS, RANKED = 3, 3_000
LEAST_MEAN_GAIN, WORST_LOSS, STREAMS_THAT_VECTORS_HELP = 0.05, -0.02, 3
KEPT_COLUMNS = {
    "Bitcoin OTC": ("src,dst,weight,ts", "src,dst,_,ts"),
    "Higgs": ("src,dst,ts,type", "src,dst,ts,_"),
}


def measured(source, split, **settings):
    """Returns each model's MRR and AP against random negatives, by seed."""
    with patch.object(Trial, "with_learning_compared", lambda _, scores, __: scores):  # a third of the time
        rows = evaluate(source, protocol="ranking", seeds=SEEDS, most_ranked=RANKED, split=split, **settings)
    return {
        f"{row['model']} {row['metric']}": row["by_seed"]
        for row in rows.data["results"]
        if row["nodes"] == "all" and (row["metric"], row["negatives"]) in (("mrr", "all"), ("ap", "random"))
    }


def measured_by(folder, name, split):
    command = [sys.executable, __file__, "--json", name, *["--validation"] * (split == "validation")]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(folder)}))


def gap(first, second):
    """Returns the mean of two models' differences over the seeds, and their standard deviation."""
    differences = np.subtract(first, second)
    return differences.mean(), differences.std(ddof=1)


def streams(names, split, earlier, online):
    headings = "Data", "MRR", "Earlier", "Gain", "Vectors add", "AP", "Without vectors", "Earlier"
    print_header(*headings)
    gains, helped, missed = [], 0, []
    for name in names:
        ours = measured(path_of(name), split, online=online, **settings_of(name))
        theirs = measured_by(earlier, name, split) if earlier else dict.fromkeys(ours, np.nan)
        mrr, before, (added, spread) = (
            *map(np.mean, (ours["full mrr"], theirs["full mrr"])),
            gap(ours["full mrr"], ours["history mrr"]),
        )
        precisions = (f"{100 * np.mean(ap):.1f}" for ap in (ours["full ap"], ours["history ap"], theirs["full ap"]))
        gains.append(mrr / before - 1)
        print_row(name, f"{mrr:.3f}", f"{before:.3f}", f"{gains[-1]:+.1%}", f"{added:+.4f} ± {spread:.4f}", *precisions)
        helped += added > spread
        missed += [f"MRR on {name}"] * bool(gains[-1] < WORST_LOSS) + [f"vectors on {name}"] * bool(added < -spread)
    print(f"\nMean gain: {np.mean(gains):+.1%}. Vectors add more than the spread on {helped} streams.")
    missed += ["the mean gain"] * bool(np.mean(gains) < LEAST_MEAN_GAIN)
    return missed + ["too few streams gain from vectors"] * bool(helped < STREAMS_THAT_VECTORS_HELP)


def with_and_without_details(split):
    for name, choices in KEPT_COLUMNS.items():
        yield name, [measured(path_of(name), split, columns=columns) for columns in choices]
    parts = [
        pd.read_csv(FOLDER / f"sx-mathoverflow-{kind}.txt.gz", sep=" ", names=["src", "dst", "ts"]).assign(type=kind)
        for kind in ("a2q", "c2q", "c2a")
    ]
    typed = pd.concat(parts, ignore_index=True)
    yield "MathOverflow", [measured(table, split) for table in (typed, typed.drop(columns="type"))]


def details(split):
    print_header("Data", "MRR", "Without", "Gain")
    missed = []
    for name, found in with_and_without_details(split):
        both = [scores["full mrr"] for scores in found]
        added, spread = gap(*both)
        print_row(name, *(f"{np.mean(mrr):.3f}" for mrr in both), f"{added:+.4f} ± {spread:.4f}")
        missed += [name] * bool(added <= 0)
    return missed


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(EVERY_STREAM))
    parser.add_argument("--earlier", type=Path)
    for flag in ("--validation", "--online", "--details", "--json"):
        parser.add_argument(flag, action="store_true")
    given = parser.parse_args()
    if given.online and given.earlier:
        parser.error("the earlier release is measured frozen, so give only one of --online and --earlier")
    logging.disable(logging.WARNING)
    split = "validation" if given.validation else "test"
    if given.json:
        [name] = given.names
        settings = {
            key: value.replace("type", "_") if key == "columns" else value for key, value in settings_of(name).items()
        }
        print(json.dumps(measured(path_of(name), split, **settings)))
    elif missed := details(split) if given.details else streams(given.names, split, given.earlier, given.online):
        sys.exit(f"\nMissed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
