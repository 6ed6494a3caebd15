"""Writes the synthetic files that the manual's examples read into the working folder.

python examples/make_samples.py [EVENTS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from attrwalk_stream.connectors.synthetic import marketplace


def messages(events):
    renamed = events.replace({"clerk-0": "alice", "clerk-1": "bob"})
    renamed.to_csv("messages.csv", index=False)


def snap_file(events):
    numbers = pd.factorize(events[["src", "dst"]].to_numpy().ravel())[0].reshape(-1, 2)
    header = "A synthetic network\nFromNodeId\tToNodeId\tTime"
    np.savetxt("network.txt.gz", np.column_stack([numbers, events["ts"]]), "%d", "\t", header=header)


def payments(events, rng):
    """On the last day, a customer pays many others, a shop pays 40 times its usual, and money goes round."""
    payers = pd.factorize(events["src"])[0]
    amounts = np.exp(rng.normal(3, 0.7, payers.max() + 1)[payers] + rng.normal(0, 0.4, len(events)))
    amounts[events.index[events["src"].str.startswith("shop")][-1]] *= 40
    spree = pd.DataFrame({"src": "customer-13", "dst": [f"customer-{20 * at}" for at in range(25)], "amount": 49.0})
    spree["ts"] = events["ts"].max() - 3_600 + 30 * spree.index
    ring = pd.DataFrame({"src": [f"account-{at}" for at in range(4)], "amount": [2_400.0, 2_350.0, 2_310.0, 2_260.0]})
    ring["dst"], ring["ts"] = np.roll(ring["src"], -1), events["ts"].max() - 20_000 + 3_000 * ring.index
    rows = pd.concat([events.assign(amount=amounts.round(2)), spree, ring]).sort_values("ts", kind="stable")
    records = [
        {"payer": {"id": src}, "payee": {"id": dst}, "amount": {"value": amount}, "created_ms": 1_000 * ts}
        for src, dst, ts, amount in rows[["src", "dst", "ts", "amount"]].itertuples(index=False)
    ]
    pd.DataFrame(records).to_json("payments.jsonl", orient="records", lines=True)


def chargebacks(events, rng):
    """Earlier payments, among which stolen cards each pay five shops within minutes."""
    thefts = events[events["src"].str.startswith("customer")].iloc[::100]
    thefts = thefts.loc[thefts.index.repeat(5)].assign(chargeback=1)
    thefts["dst"], thefts["ts"] = (
        "shop-" + rng.integers(40, size=len(thefts)).astype(str),
        thefts["ts"] + rng.integers(300, size=len(thefts)),
    )
    rows = pd.concat([events.assign(chargeback=0), thefts]).sort_values("ts", kind="stable")
    rows = rows.assign(ts=1_000 * rows["ts"], amount=rng.lognormal(3 + rows["chargeback"], 0.8).round(2))
    rows.set_axis(["payer.id", "payee.id", "created_ms", "chargeback", "amount.value"], axis=1).to_csv(
        "labelled.csv", index=False
    )
    Path("confirmed.csv").write_text("node\ncustomer-13\naccount-0\n")


def clicks(events):
    """As a spreadsheet saves it."""
    events = events[events["src"].str.startswith("customer")]
    table = events[["src", "dst"]].apply(lambda ids: ids.str.split("-").str[1]).set_axis(["User ID", "Item ID"], axis=1)
    table["Clicked at"] = pd.to_datetime(events["ts"], unit="s").dt.strftime("%d/%m/%Y %H:%M")
    Path("clicks.csv").write_text("Synthetic clicks;;\n" + table.to_csv(sep=";", index=False), "utf-8-sig")


if __name__ == "__main__":
    stream = marketplace(int(sys.argv[1]) if sys.argv[1:] else 30_000)
    messages(stream)
    snap_file(stream)
    payments(stream, np.random.default_rng(0))
    chargebacks(stream, np.random.default_rng(0))
    clicks(stream)
    print("Wrote messages.csv, network.txt.gz, clicks.csv and three files about payments. All are synthetic.")
