"""MagicRecs' cost for one act by an account with 100,000 followers, beside a plain intersection of sets."""

import numpy as np

from benchmarks.timing import race
from suggestry.graph.magic_recs import MagicRecs

USERS, FOLLOWERS, EARLIER_ACTORS, ACTS = 1_000_000, 100_000, 10, 200


def main() -> None:
    random = np.random.default_rng(0)
    sizes = [FOLLOWERS, *[1_000] * EARLIER_ACTORS]
    followers = [np.sort(random.choice(USERS, size, replace=False)).astype(np.int32) for size in sizes]
    sets = [set(each.tolist()) for each in followers]

    def ours() -> None:
        magic = MagicRecs[int](followers.__getitem__, needed=2, window_seconds=3600)
        for target in range(ACTS):
            for actor in range(1, len(sizes)):
                magic.remember(actor, target, 0)
            if trigger := magic.act(0, target, 0):
                list(trigger.recipients())

    def with_sets() -> None:
        """Finds who to tell, but not because of whom."""
        for _ in range(ACTS):
            set[int]().union(*(sets[0] & others for others in sets[1:]))

    print(f"{ACTS} acts, each on an item that {EARLIER_ACTORS} accounts with 1,000 followers have acted on")
    magic, plain = race({"MagicRecs": ours, "sets": with_sets}, rounds=3).values()
    print(f"{1000 * magic / ACTS:.2f} ms an act, {magic / plain:.1f} times the sets")


if __name__ == "__main__":
    main()
