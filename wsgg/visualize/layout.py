"""Where a small graph's nodes, arrows and labels go, so that no labels touch."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_STEPS = np.linspace(0, 1, 41)[:, None]
_LABEL_PLACES = (20, 16, 24, 13, 27, 10, 30)  # steps along the arrow, the best first
_SHIFTS = np.mgrid[-120:121:12, -476:477:7].reshape(2, -1).T


class Layout(NamedTuple):
    """Where a graph's parts go, as x and y in pixels."""

    nodes: np.ndarray  # [N, 2]: centres
    arrows: list[np.ndarray]  # points, from the subject's rim to the object's
    labels: np.ndarray  # [K, 2]: centres


def arrange(
    sizes: np.ndarray, edges: Sequence[tuple[int, int]], label_sizes: np.ndarray, room: np.ndarray
) -> Layout:
    """Puts the nodes on an ellipse, in an order in which few arrows cross.

    `sizes` [N, 2], `label_sizes` [K, 2] and `room` [2] are widths and heights, for K `edges`.
    """
    count = len(sizes)
    angles = np.pi + 2 * np.pi * np.argsort(_order(count, edges)) / max(count, 1)
    radii = (room - sizes.max(axis=0, initial=0)) / 2
    centres = room / 2 + radii * np.stack([np.cos(angles), np.sin(angles)], 1)

    arrows = []
    for number, (s, o) in enumerate(edges):
        along, middle = centres[o] - centres[s], (centres[s] + centres[o]) / 2
        # Towards the middle, where there is room. A pair's second arrow bends further.
        inward = np.array([-along[1], along[0]]) / max(np.hypot(*along), 1)
        inward *= 1 if inward @ (room / 2 - middle) + 1e-6 * (o - s) > 0 else -1
        earlier = sum({s, o} == set(edge) for edge in edges[:number])
        bend = middle + inward * (max(0, 260 - np.hypot(*along)) * 0.7 + 70 * earlier)
        points = (
            (1 - _STEPS) ** 2 * centres[s]
            + 2 * _STEPS * (1 - _STEPS) * bend
            + _STEPS**2 * centres[o]
        )
        arrows.append(points)

    taken = [(centre, size) for centre, size in zip(centres, sizes, strict=True)]
    labels = []
    for points, size in zip(arrows, label_sizes, strict=True):
        others = np.concatenate(
            [each for each in arrows if each is not points] or [np.zeros((0, 2))]
        )
        costs = [
            sum(
                np.prod(np.maximum((size + own) / 2 + 4 - abs(points[step] - at), 0))
                for at, own in taken
            )
            + 15 * _inside(others, points[step], size).sum()
            for step in _LABEL_PLACES
        ]
        labels.append(points[_LABEL_PLACES[int(np.argmin(costs))]])
        taken.append((labels[-1], size))

    for number, (s, o) in enumerate(edges):
        hidden = sum(_inside(arrows[number], centres[end], sizes[end] + 4) for end in (s, o))
        arrows[number] = arrows[number][hidden == 0]
    places = apart([*centres, *labels], [*sizes, *label_sizes], room)
    return Layout(places[:count], arrows, places[count:])


def apart(
    wanted: Sequence[np.ndarray], sizes: Sequence[np.ndarray], room: np.ndarray
) -> np.ndarray:
    """Centres [N, 2] for labels: each in turn takes the free place nearest to the one it wants."""
    placed = np.zeros((len(wanted), 2))
    for number, (centre, size) in enumerate(zip(wanted, sizes, strict=True)):
        options = (centre + _SHIFTS).clip(size / 2, room - size / 2)
        reach = (size + np.reshape(sizes[:number], (-1, 2))) / 2
        touches = (abs(options[:, None] - placed[:number]) < reach).all(axis=2).any(axis=1)
        placed[number] = options[np.argmin(np.hypot(*(options - centre).T) + 1e6 * touches)]
    return placed


def _inside(points: np.ndarray, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return (abs(points - centre) <= size / 2).all(axis=1)


def _order(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """Moves one node at a time, for as long as that leaves fewer crossings."""

    def crossings(order: list[int]) -> int:
        place = {node: number for number, node in enumerate(order)}
        chords = [sorted((place[s], place[o])) for s, o in edges]
        return sum(a < c < b < d for (a, b), (c, d) in itertools.permutations(chords, 2))

    order = list(range(count))
    while fewest := crossings(order):
        moved = []
        for node, place in itertools.product(order, range(count)):
            rest = [other for other in order if other != node]
            moved.append([*rest[:place], node, *rest[place:]])
        if crossings(best := min(moved, key=crossings)) >= fewest:
            break
        order = best
    return order
