"""How often `cfs` picks the very attributes that Weka picked: python -m benchmarks.feature_selection"""

import sys

from tests.filtering.weka_selections import our_selection, weka_selections

LEAST_AGREEMENT = 0.85


def main():
    recorded = weka_selections()
    if not recorded:
        sys.exit("the folder ../shared with Weka's recorded selections is absent")
    agreed = 0
    for name, theirs in recorded.items():
        ours = our_selection(name)
        agreed += ours == theirs
        if ours != theirs:
            print(f"{name}: only ours {sorted(ours - theirs)}, only Weka's {sorted(theirs - ours)}")
    print(f"the same attributes on {agreed} of {len(recorded)} datasets; the target is {LEAST_AGREEMENT:.0%}")
    return int(agreed < LEAST_AGREEMENT * len(recorded))


if __name__ == "__main__":
    sys.exit(main())
