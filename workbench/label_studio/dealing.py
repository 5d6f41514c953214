"""Shares the waiting photos among the raters' queues."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

IN_VIEW = 3
"""The first photos of a queue may be on the rater's screen, so they are never taken away."""


@dataclass(frozen=True)
class Hand:
    """One rater's queue."""

    photos: list[str]
    """The unanswered ones, in the order in which they will be shown."""
    answered: Collection[str] = ()
    away: bool = False
    """Whether its photos have lain untouched for a while."""

    def may_take(self, photo_id: str) -> bool:
        return photo_id not in self.photos and photo_id not in self.answered


def deal(hands: Sequence[Hand], wanted: Mapping[str, int]) -> list[list[str]]:
    """Each hand's photos, once each `wanted` photo is in that many hands and they are level.

    Work moves to whoever is grading, so nothing waits on a rater who is absent.
    """
    hands = [replace(hand, photos=list(hand.photos)) for hand in hands]
    for photo_id, raters in wanted.items():
        holders = [hand for hand in hands if photo_id in hand.photos]
        spare = [hand for hand in holders if hand.photos.index(photo_id) >= IN_VIEW]
        for hand in spare[: max(len(holders) - raters, 0)]:
            hand.photos.remove(photo_id)
        takers = sorted((h for h in hands if h.may_take(photo_id)), key=lambda h: len(h.photos))
        for hand in takers[: max(raters - len(holders), 0)]:
            hand.photos.append(photo_id)
    while _move_one(hands):
        pass
    # The photos in an absent rater's view are copied to one who has run out.
    for hand in hands:
        if not hand.photos:
            present = {key for other in hands if not other.away for key in other.photos}
            stuck = [key for key in wanted if key not in present and hand.may_take(key)]
            hand.photos.extend(stuck[:IN_VIEW])
    return [hand.photos for hand in hands]


def _move_one(hands: Sequence[Hand]) -> bool:
    for giver, taker in permutations(hands, 2):
        if len(giver.photos) > len(taker.photos) + 1:
            for photo_id in filter(taker.may_take, giver.photos[IN_VIEW:]):
                giver.photos.remove(photo_id)
                taker.photos.append(photo_id)
                return True
    return False
