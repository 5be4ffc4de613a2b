"""Qualities beside pymfe's, and all of them on the largest dataset: python -m benchmarks.qualities"""

import resource
import sys
import time

from openmeta.qualities.catalogue import GROUPS, compute_qualities
from openmeta.qualities.on_request import ON_REQUEST
from tests.qualities import pymfe_peer
from tests.shared_files import dataset_index, shared_dataset

# Numeric and complete, as pymfe needs, and below the size at which we would sample.
SETS = ("wdbc", "diabetes", "vehicle", "mfeat-karhunen", "segment", "waveform-5000")
LARGEST = "skin-segmentation"
LEAST_SPEED_UP, MOST_SECONDS, MOST_MIB = 10, 60, 1024
# N4 is timed on both sides, but its random points differ.
SHARED = pymfe_peer.NUMERIC | pymfe_peer.COMPLEXITY | {"ComplexityN4": "n4.mean"}


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def at_scale():
    """First of all, since the peak of memory is the whole process's."""
    qualities, seconds = timed(compute_qualities, shared_dataset(LARGEST), [*GROUPS, *ON_REQUEST.values()])
    mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{LARGEST}: {len(qualities)} qualities in {seconds:.1f} s and {mib:.0f} MiB\n")
    return seconds < MOST_SECONDS and mib < MOST_MIB


def beside_pymfe():
    iris = shared_dataset("iris")
    pymfe_peer.pymfe_values(SHARED, iris.X.values, iris.y)
    print("| dataset | ours, s | pymfe, s | speed-up | largest gap | at |\n|---|---|---|---|---|---|")
    speed_ups = []
    for name in SETS:
        dataset = shared_dataset(name)
        ours, our_seconds = timed(compute_qualities, dataset, [*GROUPS, ON_REQUEST["complexity"]])
        theirs, their_seconds = timed(pymfe_peer.pymfe_values, SHARED, dataset.X.values, dataset.y)
        gap, place = max(
            (abs(ours[each].value - value) / max(abs(value), 1), each)
            for each, value in theirs.items()
            if each != "ComplexityN4" and value == value
        )
        speed_ups.append(their_seconds / our_seconds)
        print(f"| {name} | {our_seconds:.3f} | {their_seconds:.2f} | {speed_ups[-1]:.0f} | {gap:.1g} | {place} |")
    return min(speed_ups) >= LEAST_SPEED_UP


if __name__ == "__main__":
    if not dataset_index():
        sys.exit("the folder ../shared with real data is absent")
    sys.exit(not all([at_scale(), beside_pymfe()]))
