"""Volume rendering, with opacity from the signed distance as in NeuS (Wang et al., 2021).

A march without gradients finds the few stretches of each ray that stop any light. Only those are composited.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from qsr.field.lattice import SIDE, columns, pick
from qsr.field.volume import FAR, Volume

_BLUR = 0.3
"""The width of a surface, in pixels, which keeps outlines smooth at every range."""
_WIDTHS = 0.06, 0.25
_LEAST_STEP, _LEAPS, _MOST_STEPS = 0.5, 20, 400
_LEAST_WEIGHT, _OPAQUE = 0.02, 0.03


@dataclass(frozen=True)
class Rays:
    """In voxels."""

    origins: Tensor
    """(3, N)."""
    directions: Tensor
    """(3, N), of unit length."""
    stretch: Tensor
    """(N,) length along the ray for each unit of depth."""
    focal: float

    @classmethod
    def through(cls, u: Tensor, v: Tensor, intrinsics: Tensor, poses: Tensor) -> "Rays":
        """Pixels (N,), with (4, N) fx, fy, cx, cy and (3, 4, N) poses; their N may be 1."""
        fx, fy, cx, cy = intrinsics
        x, y = (u - cx) / fx, (v - cy) / fy
        stretch = (x * x + y * y + 1).sqrt()
        directions = (poses[:, 0] * x + poses[:, 1] * y + poses[:, 2]) / stretch
        return cls(poses[:, 3].expand_as(directions).contiguous(), directions, stretch, float(fx.mean()))

    def __len__(self) -> int:
        return len(self.stretch)

    def at(self, lengths: Tensor, which: Tensor | None = None) -> Tensor:
        if which is None:
            return torch.addcmul(self.origins, self.directions, lengths)
        return torch.addcmul(columns(self.origins, which), columns(self.directions, which), lengths)

    def width(self, lengths: Tensor) -> Tensor:
        return (lengths * (_BLUR / self.focal)).clamp(*_WIDTHS)


@dataclass(frozen=True)
class Spans:
    """M stretches, ordered by ray and then along it."""

    ray: Tensor
    ends: Tensor
    """(2, M) lengths along the ray."""
    distances: Tensor
    """(2, M) signed distances there."""
    middles: Tensor
    """(M,) the mean length at which light stops in each."""

    def weights(self, rays: Rays, distances: Tensor) -> Tensor:
        """Each one's share of its pixel; differentiable in the (2, M) `distances`."""
        before, after = torch.nn.functional.logsigmoid(distances / rays.width(self.ends[0]))
        log_passed = (after - before).clamp(max=-1e-4)
        # A running sum over all rays, less its value where each ray begins.
        running = log_passed.double().cumsum(0) - log_passed
        counts = torch.bincount(self.ray, minlength=len(rays))
        first = pick(counts.cumsum(0) - counts, self.ray)
        weights: Tensor = (running - pick(running, first)).float().exp() * -log_passed.expm1()
        return weights / pick(self.total(weights, len(rays)), self.ray)

    def total(self, values: Tensor, count: int) -> Tensor:
        """Sums (M,) or (C, M) values over each of `count` rays."""
        sums = values.new_zeros(*values.shape[:-1], count)
        return sums.scatter_add(-1, self.ray.expand_as(values), values)


def march(volume: Volume, rays: Rays, start: Tensor | None = None, *, hurried: bool = False) -> Spans:
    """`hurried` gives up on the last few rays, which take most of the steps.

    Rays that pass more than half of their light count as having met nothing.
    """
    near, far = _bounds(volume, rays)
    lengths = near if start is None else torch.maximum(near, start)
    for _ in range(_LEAPS if start is None else _LEAPS // 2):
        points = rays.at(lengths)  # The nearest vertex is enough, until a surface is near.
        stride = (pick(volume.distance, volume.lattice.nearest(points)) > FAR - 0.5) * (FAR / 2)
        lengths = lengths + torch.maximum(stride, pick(volume.clearance, volume.lattice.block_of(points)))
    live = torch.arange(len(rays), device=lengths.device)
    before, light = torch.full_like(lengths, FAR), torch.ones_like(lengths)
    state = torch.cat([rays.origins, rays.directions, torch.stack([far, lengths, lengths, before, light])])
    found, left = [], torch.ones_like(lengths)
    for _ in range(_MOST_STEPS):
        far, previous, lengths, before, light = state[6:]
        points = torch.addcmul(state[:3], state[3:6], lengths)
        distance, width = volume.lattice.around(points).read(volume.distance), rays.width(previous)
        passed = light * (torch.sigmoid(distance / width) / torch.sigmoid(before / width)).clamp(max=1)
        if len(rows := (light - passed > _LEAST_WEIGHT).nonzero()[:, 0]):
            spans = columns(torch.stack([previous, lengths, before, distance, light - passed]), rows)
            found.append((pick(live, rows), spans))
            left.index_copy_(0, found[-1][0], pick(passed, rows))
        leap = pick(volume.clearance, volume.lattice.block_of(points))
        step = torch.maximum(distance * 0.5, leap).clamp(min=_LEAST_STEP)
        state[7:] = torch.stack([lengths, lengths + step, distance, passed])
        going = (passed > _OPAQUE) & (state[8] < far)
        count = int(going.sum())
        if count <= hurried * len(rays) // 4:
            break
        if count < 0.8 * len(live):  # Dropping finished rays costs as much as a step.
            rows = going.nonzero()[:, 0]
            live, state = pick(live, rows), columns(state, rows)
        else:
            state[10] *= going
    return _joined(rays, found or [(live[:0], state[:5, :0])], left < 0.5)


def _joined(rays: Rays, found: list[tuple[Tensor, Tensor]], stopped: Tensor) -> Spans:
    """The steps through a surface become two spans, up to its middle and beyond: opacity is the same."""
    ray, steps = torch.cat([each[0] for each in found]), torch.cat([each[1] for each in found], 1)
    order = ray.argsort(stable=True)
    order = order[pick(stopped, pick(ray, order))]
    ray, steps = pick(ray, order), columns(steps, order)
    (near, far, before, after, weight), width = steps, rays.width(steps[0])
    half = torch.logit(torch.sigmoid(steps[2:4] / width).mean(0), 1e-6) * width
    middles = near + (far - near) * ((before - half) / (before - after).clamp(min=1e-6)).clamp(0, 1)
    begins = (ray != ray.roll(1)) | (near != far.roll(1)) | ((before < 0) & (before.roll(1) >= 0))
    begins[:1] = True
    first, last, span = begins.nonzero()[:, 0], begins.roll(-1).nonzero()[:, 0], begins.cumsum(0) - 1
    moment, mass = (steps.new_zeros(len(first)).scatter_add(0, span, x) for x in (middles * weight, weight))
    ends = torch.stack([columns(steps[0:3:2], first), columns(steps[1:4:2], last)], 1)
    return Spans(pick(ray, first), ends[0], ends[1], moment / mass)


def _bounds(volume: Volume, rays: Rays) -> tuple[Tensor, Tensor]:
    """Where each ray enters and leaves the lattice."""
    size = torch.tensor(volume.lattice.shape, device=rays.origins.device)[:, None] * SIDE
    inverse = 1 / torch.where(rays.directions == 0, 1e-9, rays.directions)
    low, high = -rays.origins * inverse, (size - rays.origins) * inverse
    return torch.minimum(low, high).amax(0).clamp(0, 1e6), torch.maximum(low, high).amin(0)


@dataclass(frozen=True)
class Seen:
    """For each ray. One that met nothing has zeros."""

    color: Tensor
    """(3, N)."""
    length: Tensor
    """To where half of its light has stopped."""


def trace(volume: Volume, rays: Rays, *, hurried: bool = False) -> Seen:
    spans = march(volume, rays, hurried=hurried)
    middles, weights = spans.middles, spans.weights(rays, spans.distances)
    color = spans.total(volume.color_at(rays.at(middles, spans.ray)) * weights, len(rays))
    # The mean would hang between an outline and what is behind it, so it is taken near the median only.
    past_half = weights.double().cumsum(0) - torch.unique_consecutive(spans.ray, return_inverse=True)[1] > 0.5
    median = torch.zeros_like(rays.stretch).scatter_reduce(
        0, spans.ray[past_half], middles[past_half], "amin", include_self=False
    )
    weights = weights * ((middles - pick(median, spans.ray)).abs() < FAR)
    sums = spans.total(torch.stack([weights * middles, weights]), len(rays))
    return Seen(color, sums[0] / sums[1].clamp(min=1e-6))
