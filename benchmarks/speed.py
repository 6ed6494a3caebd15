"""Each job beside its peer, in one run, as a ratio with its spread. It exits with 1 if a required ratio is missed.

python -m benchmarks.speed [JOB ...]

The jobs are kafka, snapshots, orbits, updates, scoring, commands, calls, star, celebrities, shapes, ray, scale and
large_shapes.
"""

import sys

from benchmarks import speed_commands, speed_counting, speed_streams
from benchmarks.streams import print_header, print_row

JOBS = [
    speed_streams.kafka,
    speed_streams.snapshots,
    speed_counting.orbits,
    speed_counting.updates,
    speed_streams.scoring,
    speed_commands.commands,
    speed_commands.calls,
    speed_counting.star,
    speed_counting.celebrities,
    speed_streams.shapes,
    speed_counting.ray,
    speed_streams.scale,
    speed_streams.large_shapes,
]


def main():
    print_header("Job", "Median (least to most)", "Required", "From")
    missed = False
    for job in JOBS:
        for figure in job() if job.__name__ in sys.argv[1:] or not sys.argv[1:] else ():
            print_row(figure.job, figure.spread, figure.demand + " MISSED" * figure.is_missed, figure.note)
            missed |= figure.is_missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
