"""What users of `recommend` get, beside simple and strong baselines.

    python -m benchmarks.recommendations [--validation] [--questions N] [STREAM …]

The live engine reads each stream. Just before sampled events of its last 15%, it recommends for the event's
source; with `new_only`, before events whose link is new. Self loops are never recommended, and not sampled.

The stream MovieLens has a table of its own: how often the next new film is in the top 10, beside EASE with recency.
EASE answers the same questions, and is fitted anew for each one to the very events that the engine has read.
"""

import argparse
import logging
import sys

import numpy as np
import pandas as pd
import pyarrow as pa

from attrwalk_stream import Engine
from attrwalk_stream.evaluation.interactions import Interactions
from attrwalk_stream.evaluation.recommendation import new_links, standard_error
from attrwalk_stream.evaluation.recommenders import EASE
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.evaluation.top_lists import BaselineLists, gains
from attrwalk_stream.runtime.event_stream import load
from benchmarks.streams import DATA, STREAMS, path_of, print_header, print_row, settings_of

K, SAMPLED, SCORED_WHOLE_EVERY, OVERLAP_FLOOR = 10, 1_000, 8, 0.95
FILMS, FILM_QUESTIONS, FILM_SETTINGS = "MovieLens", 3_000, {"bipartite": True}
EASE_DECAY, EASE_FITS_IN_TUNING, RATIO_FLOOR = 0.8, 10, 1.1


def baselines(events, source, left_out):
    """The top k by recency (own partners, then whoever last received) and by popularity."""
    backwards = events.dst[::-1]
    by_recency = pd.unique(np.append(backwards[events.src[::-1] == source], backwards[:50_000]))
    by_popularity = np.argsort(-np.bincount(events.dst), kind="stable")
    return [nodes[~np.isin(nodes, left_out)][:K] for nodes in (by_recency, by_popularity)]


def scoring_everyone(engine, stream, ids, earlier, source, left_out):
    """The scores of the true top k, among all nodes of the destinations' kind."""
    nodes = np.unique([earlier.src, earlier.dst])
    nodes = np.setdiff1d(nodes[stream.frame.kinds[nodes] == stream.frame.kinds[earlier.dst[0]]], left_out)
    return np.sort(engine.score(pd.DataFrame({"src": ids[source], "dst": ids[nodes]})))[-K:]


def table_of(stream):
    events, ids = stream.events, np.array(stream.nodes.ids)
    return pa.table({"src": ids[events.src], "dst": ids[events.dst], "ts": stream.clock.column(events.ts)})


def measure(name, on_validation, count):
    stream = load(path_of(name), settings_of(name))
    events, ids, rng = stream.events, np.array(stream.nodes.ids), np.random.default_rng(0)
    tests = Split.of(stream, on_validation).tests
    tests = tests[events.src[tests] != events.dst[tests]]
    firsts = np.intersect1d(tests, np.unique(stream.pair_keys(events.src, events.dst), return_index=True)[1])
    samples = [rng.choice(some, min(count, len(some)), replace=False) for some in (tests, firsts)]
    asked = sorted((event, new_only) for new_only, some in zip((False, True), samples, strict=True) for event in some)

    engine, table, rows, done = Engine.open(**settings_of(name)), table_of(stream), [], 0
    for number, (event, new_only) in enumerate(asked):
        earlier, source = events.between(0, np.searchsorted(events.ts, events.ts[event])), events.src[event]
        engine.ingest(table[done : earlier.size])
        done = earlier.size
        best = engine.recommend(ids[source], K, kind="src" if stream.settings.bipartite else None, new_only=new_only)
        left_out = np.append(earlier.dst[(earlier.src == source) & new_only], source)
        recency, popularity = (events.dst[event] in nodes for nodes in baselines(earlier, source, left_out))
        row = {"new_only": new_only, "ours": ids[events.dst[event]] in set(best["node"])}
        if number % SCORED_WHOLE_EVERY == 0:
            top = scoring_everyone(engine, stream, ids, earlier, source, left_out)
            row["overlap"] = (best["score"] >= top[0]).sum() / len(top)
        rows.append(row | {"recency": recency, "popularity": popularity})
    return pd.DataFrame(rows).groupby("new_only")


def films_of_the_engine(stream, asked):
    """The engine's top k new films just before each event, as node numbers [event, K]."""
    events, ids, table, done = stream.events, stream.nodes.ids, table_of(stream), 0
    numbers, lists = {ids[film]: film for film in np.unique(events.dst)}, np.full((len(asked), K), -1)
    with Engine.open(**FILM_SETTINGS) as engine:
        for row, event in zip(lists, asked, strict=True):
            if (earlier := np.searchsorted(events.ts, events.ts[event])) > done:
                engine.ingest(table[done:earlier])
                done = earlier
            best = engine.recommend(ids[events.src[event]], K, kind="src", new_only=True)["node"]
            row[: len(best)] = [numbers[film] for film in best]
    return lists


def films_of_ease(stream, asked, count):
    """The same from EASE, and its penalty, which is chosen on the validation part."""
    links, family = Interactions(stream), EASE._replace(decays={"ease_recency": (EASE_DECAY,)})
    tuning = new_links(stream, Split.of(stream, on_validation=True), count)
    tried, judged = BaselineLists(links, tuning, EASE_FITS_IN_TUNING, 0), BaselineLists(links, asked, len(asked), 0)
    window = tried.best_window(stream.events.dst[tuning])
    [choice] = tried.tuned(family, tried.popular(window), stream.events.dst[tuning])
    return judged.fitted(family, [choice], judged.popular(window))[0], choice.parameters["l2"]


def next_film(on_validation, count):
    """Print the table of MovieLens, and return what missed its floor."""
    stream = load(DATA / "movielens" / "ratings.csv", FILM_SETTINGS)
    asked = new_links(stream, Split.of(stream, on_validation), count)
    true, users = stream.events.dst[asked], stream.events.src[asked]
    ours = gains(films_of_the_engine(stream, asked), true)
    lists, l2 = films_of_ease(stream, asked, count)
    theirs = gains(lists, true)
    print_header("Data", "Events", "Metric", "Ours", f"EASE with recency, l2 = {l2}", "Ratio ± standard error")
    ratios = {metric: ours[metric].mean() / theirs[metric].mean() for metric in ours}
    for metric, ratio in ratios.items():
        error = standard_error(ours[metric] - ratio * theirs[metric], users) / theirs[metric].mean()
        means = (f"{some[metric].mean():.4f}" for some in (ours, theirs))
        print_row(FILMS, f"{len(asked):,}", metric, *means, f"{ratio:.2f} ± {error:.2f}")
    return [f"{FILMS}, below {RATIO_FLOOR} times the hits of EASE"] if ratios["hits@10"] < RATIO_FLOOR else []


def next_partner(names, on_validation, count):
    """Print the table of the other streams, and return what missed its floor."""
    missed = []
    print_header("Data", "Links", "Events", "Ours", "Recency", "Popularity", "Share of the full top 10")
    for name in names:
        for new_only, rows in measure(name, on_validation, count):
            mean, links = rows.mean(), "new only" if new_only else "any"
            shares = (f"{100 * mean[column]:.1f}%" for column in ("ours", "recency", "popularity", "overlap"))
            print_row(name, links, f"{len(rows):,}", *shares)
            if mean["ours"] <= max(mean["recency"], mean["popularity"]) or mean["overlap"] < OVERLAP_FLOOR:
                missed.append(f"{name}, {links}")
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("streams", nargs="*", choices=[*STREAMS, FILMS], help="default: all")
    parser.add_argument("--validation", action="store_true", help="ask between 70%% and 85%% of the events")
    parser.add_argument("--questions", type=int, help=f"default: {SAMPLED}, and {FILM_QUESTIONS} for {FILMS}")
    given = parser.parse_args()
    logging.getLogger("attrwalk_stream").setLevel(logging.ERROR)
    names, missed = given.streams or [*STREAMS, FILMS], []
    if others := [name for name in names if name != FILMS]:
        missed += next_partner(others, given.validation, given.questions or SAMPLED)
    if FILMS in names:
        missed += next_film(given.validation, given.questions or FILM_QUESTIONS)
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
