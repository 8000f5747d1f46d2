"""A clip: one named animation of a layer, as keys and their timing."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from shapebm.animation.motions import Motion, fit_motion
from shapebm.artwork.timing import FOR_EVER, Tag
from shapebm.editing.rig import Rig
from shapebm.editing.similarity import Similarity
from shapebm.rigging.figure import Figure

MAX_CLIPS, MAX_KEYS, MAX_IN_BETWEENS = 64, 240, 60
USUAL_NAME = "animation"


class Playback(StrEnum):
    LOOP = "loop"
    ONCE = "once"
    BACK_AND_FORTH = "back and forth"


@dataclass(frozen=True)
class Key:
    """A pose in a clip."""

    figure: Figure
    rig: Rig | None = None  # a shape of its own; without one, the layer's shape takes the pose

    def transformed(self, change: Similarity, canvas: tuple[int, int]) -> "Key":
        rig = self.rig.transformed(change, canvas) if self.rig else None
        return Key(change.figure(self.figure), rig)


class Recipe(NamedTuple):
    """How the keys of a clip were made from a motion."""

    motion: Motion
    frames: int
    speed: float = 1
    exaggeration: float = 1

    @property
    def frame_rate(self) -> float:
        return self.frames * self.speed / self.motion.seconds


class Moment(NamedTuple):
    """A time between two keys: their numbers, and how far along it is, from 0 to 1."""

    start: int
    end: int
    share: float


@dataclass(frozen=True)
class Clip:
    name: str = USUAL_NAME
    keys: tuple[Key, ...] = ()
    in_betweens: int = 3  # the frames between one key and the next
    frame_rate: float = 12
    playback: Playback = Playback.LOOP
    recipe: Recipe | None = None  # None once the user has changed a key
    advance: complex = 0  # x + iy: how far a gait travels in one loop
    travels: bool = False  # whether the frames move by `advance`, or stay in place

    @classmethod
    def of_motion(cls, recipe: Recipe, rig: Rig, rest: Figure) -> Self:
        playback = Playback.LOOP if recipe.motion.loops else Playback.ONCE
        return cls(recipe.motion.name, playback=playback).made_from(recipe, rig, rest)

    def made_from(self, recipe: Recipe, rig: Rig, rest: Figure) -> Self:
        """A copy of this clip with the keys and the frame rate of `recipe`.

        rest: the pose whose position and ground level the motion keeps.
        """
        poses, advance = fit_motion(
            recipe.motion, rig.skin, rest, rig.mirrored, recipe.frames, recipe.exaggeration
        )
        return replace(
            self,
            keys=tuple(map(Key, poses)),
            in_betweens=0,
            frame_rate=recipe.frame_rate,
            recipe=recipe,
            advance=advance,
        )

    @property
    def frame_count(self) -> int:
        keys, steps = len(self.keys), self.in_betweens + 1
        if keys < 2:
            return keys
        if self.playback is Playback.LOOP:
            return keys * steps
        spans = (keys - 1) * steps
        return spans + 1 if self.playback is Playback.ONCE else 2 * spans

    def tag(self, frames: int) -> Tag:
        plays = 1 if self.playback is Playback.ONCE else FOR_EVER
        return Tag(self.name, frames, plays, self.advance)

    def moments(self, total: int) -> list[Moment]:
        """Where each of `total` frames falls among the keys."""
        frames, keys = np.arange(total), len(self.keys)
        if self.playback is Playback.LOOP:
            times = frames * keys / total
        elif self.playback is Playback.ONCE:
            times = frames * (keys - 1) / max(total - 1, 1)
        else:
            times = np.minimum(frames, total - frames) * (keys - 1) / max(total // 2, 1)
        starts = np.floor(times + 1e-9).astype(int)
        shares = (times - starts).round(9).tolist()
        pairs = zip(starts.tolist(), shares, strict=True)
        return [Moment(start, (start + 1) % keys, share) for start, share in pairs]

    def transformed(self, change: Similarity, canvas: tuple[int, int]) -> Self:
        keys = tuple(key.transformed(change, canvas) for key in self.keys)
        advance = -self.advance.conjugate() if change.flips else self.advance
        return replace(self, keys=keys, advance=complex(advance * change.factor))
