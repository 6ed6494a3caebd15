"""The accuracy tables of docs/evaluation.md, with default settings throughout.

    python -m benchmarks.accuracy [published] [others]

It exits with 1 if a published figure, a baseline or a stated floor is not passed.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from attrwalk_stream import evaluate
from attrwalk_stream.evaluation.measures import Cell
from attrwalk_stream.evaluation.verdict import NAMES, best_baseline, by_cell
from benchmarks.streams import STREAMS, path_of, print_header, print_row, settings_of

CELLS = {
    "random": Cell("random", "all", "all", "ap"),
    "historical": Cell("historical", "all", "all", "ap"),
    "inductive": Cell("inductive", "all", "all", "ap"),
    "new nodes": Cell("random", "new", "all", "ap"),
}
MRR, NEW_PAIRS = Cell("all", "all", "all", "mrr"), Cell("random", "all", "new", "ap")

# As printed in the TPNet (Lu et al. 2024), DyG-Mamba and RepeatMixer (Zou et al. 2024) papers, and not reproduced here.
PUBLISHED_BEST = {
    "UCI": [(97.35, "TPNet"), (93.96, "PINT"), (84.96, "RepeatMixer"), (95.74, "TPNet")],
    "Enron": [(93.22, "DyG-Mamba"), (88.19, "RepeatMixer"), (84.17, "RepeatMixer"), (90.97, "DyG-Mamba")],
    "Wikipedia": [(99.32, "TPNet"), (91.33, "PINT"), (88.98, "RepeatMixer"), (98.97, "FreeDyG")],
}
PUBLISHED_EDGEBANK = {"UCI": [76.20, 65.50], "Enron": [83.53, 76.53], "Wikipedia": [90.37, 73.35]}
PUBLISHED_MRR = {"TPNet": 0.827, "DyGFormer": 0.798, "EdgeBank": 0.571}
WIKIPEDIA_MRR_FLOOR, ROLES_FLOORS, TRANSFER_GAP = 0.828, {"UCI": 94, "Enron": 81, "Wikipedia": 95}, 3
DONORS, RANKED_ELSEWHERE = ("UCI", "MathOverflow"), 3_000
DIFFERENCES = """
Differences from the published protocols:

- An event is scored from strictly earlier timestamps only. Some published models also see events of the same one.
- No edge features are used; Wikipedia's published models have them.
- Each seed draws its own withheld nodes and negatives. The published runs share one draw.
- Validation events join the history, but choose nothing for the run: there is no early stopping.
- In ranking, a tenth of the nodes are withheld from training, as in the temporal protocol; the Temporal Graph
  Benchmark withholds none. Each test event is ranked once, by one of the five seeds.
"""
missed = []


def require(passed, what):
    if not passed:
        missed.append(what)


def cells_of(evaluation):
    return by_cell(evaluation.data["results"] + evaluation.data["splits"])


def points(row):
    return 100 * row["value"]


def published():
    protocols = {name: "ranking" if name == "Wikipedia" else "temporal" for name in PUBLISHED_BEST}
    found = {name: cells_of(evaluate(path_of(name), protocol=protocol)) for name, protocol in protocols.items()}
    print_header(
        "Data", "Negatives", "Ours", "Best published", "Our error ÷ theirs", "EdgeBank here", "EdgeBank, published"
    )
    for name, cells in found.items():
        edgebanks = [*PUBLISHED_EDGEBANK[name], None, None]
        for (label, cell), (best, holder), edgebank in zip(CELLS.items(), PUBLISHED_BEST[name], edgebanks, strict=True):
            full, here = cells[cell]["full"], points(cells[cell]["edgebank"])
            ours, error = f"{points(full):.2f} ± {100 * full['std']:.2f}", (100 - points(full)) / (100 - best)
            print_row(
                name,
                label,
                ours,
                f"{best} {holder}",
                f"{error:.2f}",
                f"{here:.2f}",
                f"{edgebank:.2f}" if edgebank else "",
            )
            require(points(full) > best, f"{name}, {label}")
            require(not edgebank or abs(here - edgebank) <= 1, f"EdgeBank on {name}, {label}")

    models = ("full", "history", "roles", "roles_untrained")
    print_header("Data", *(NAMES[model] for model in models), "New pairs: full", "New pairs: history")
    for name, cells in found.items():
        rows = [cells[CELLS["random"]][model] for model in models] + [cells[NEW_PAIRS][model] for model in models[:2]]
        print_row(name, *(f"{points(row):.2f}" for row in rows))
        require(points(cells[CELLS["random"]]["roles"]) >= ROLES_FLOORS[name], f"roles on {name}")

    ranked = found["Wikipedia"][MRR]
    print_header(
        "Wikipedia", "Ours", "Recency here", "EdgeBank here", *(f"{name}, published" for name in PUBLISHED_MRR)
    )
    print_row(
        "MRR", *(f"{ranked[model]['value']:.3f}" for model in ("full", "recency", "edgebank")), *PUBLISHED_MRR.values()
    )
    require(ranked["full"]["value"] >= WIKIPEDIA_MRR_FLOOR, "MRR on Wikipedia")
    print(DIFFERENCES)


def others():
    with TemporaryDirectory() as scratch:
        models = [Path(scratch, f"{donor}.npz") for donor in DONORS]
        for donor, model in zip(DONORS, models, strict=True):
            evaluate(path_of(donor), seeds=1, split="validation").save_model(model)
        print(f"\nOne seed; MRR on a sample of {RANKED_ELSEWHERE:,} test events; each beside its best baseline.")
        headings = [
            heading
            for label in ("AP random", "AP historical", "AP inductive", "MRR")
            for heading in (label, "baseline")
        ]
        print_header("Data", *headings, *(f"AP random, {donor}'s model" for donor in DONORS))
        for name in [name for name in STREAMS if name not in PUBLISHED_BEST]:
            options = settings_of(name) | {"seeds": 1}
            cells, row = (
                cells_of(evaluate(path_of(name), protocol="ranking", most_ranked=RANKED_ELSEWHERE, **options)),
                [],
            )
            for cell in (*list(CELLS.values())[:3], MRR):
                full, rival = cells[cell]["full"], best_baseline(cells[cell])
                ours, theirs = (f"{r['value']:.3f}" if cell == MRR else f"{points(r):.1f}" for r in (full, rival))
                row += [ours, f"{theirs} {NAMES[rival['model']]}"]
                require(full["value"] > rival["value"], f"{name}, {cell.metric} under {cell.negatives} negatives")
            foreign = [model for model in models if model.stem != name]
            away = {
                m: points(cells_of(evaluate(path_of(name), model=m, **options))[CELLS["random"]]["full"])
                for m in foreign
            }
            row += [f"{away[model]:.1f}" if model in away else "" for model in models]
            require(points(cells[CELLS["random"]]["full"]) - max(away.values()) <= TRANSFER_GAP, f"transfer to {name}")
            print_row(name, *row)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("published", "others"):
        {"published": published, "others": others}[part]()
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)
