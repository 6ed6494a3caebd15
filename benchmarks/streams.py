"""The public streams, and tables in Markdown."""

import os
from pathlib import Path

DATA = Path(os.environ.get("GRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))
FOLDER = DATA / "temporal"
STREAMS = {
    "UCI": "ml_uci.csv",
    "Enron": "ml_enron.csv",
    "Wikipedia": "ml_wikipedia.txt",
    "Bitcoin OTC": "soc-sign-bitcoinotc.csv",
    "Digg": "out.munmun_digg_reply",
    "radoslaw": "ia-radoslaw-email.edges",
    "fb-forum": "fb-forum.edges",
    "MathOverflow": "sx-mathoverflow.txt.gz",
}


def path_of(name):
    return FOLDER / STREAMS[name]


def settings_of(name):
    """What the file needs to be read. Nothing here tunes the model."""
    return {"bipartite": True} if name == "fb-forum" else {}


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
