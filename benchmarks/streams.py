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
EVERY_STREAM = STREAMS | {
    "US Legis.": "ml_USLegis.csv",
    "Can. Parl.": "ml_CanParl.csv",
    "Contacts": "ia-contact.edges",
    "Hospital": "detailed_list_of_contacts_Hospital.dat.gz",
    "Higgs": "higgs-activity_time.txt.gz",
}
SETTINGS = {
    "fb-forum": {"bipartite": True},
    "Hospital": {"columns": "ts,src,dst,_,_"},
    "Higgs": {"columns": "src,dst,ts,type"},
}


def path_of(name):
    return FOLDER / EVERY_STREAM[name]


def settings_of(name):
    """What the file needs to be read. Nothing here tunes the model."""
    return dict(SETTINGS.get(name, {}))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
