"""Gradient steps on batches of rays. A step touches only the vertices that its rays do."""

import torch
from torch import Tensor

from qsr.field.lattice import Stencil, columns, pick
from qsr.field.rays import Rays, Spans, march
from qsr.field.shots import Shots
from qsr.field.volume import DETAIL, FAR, Volume

_BATCH = {"cpu": 32_768, "cuda": 262_144}
_TILE = 4
_COLOR_RATE, _COLOR_PRIOR = 1.0, 6.0
_DETAIL_RATE, _DETAIL_PRIOR = 3.0, 3.0
_DISTANCE_RATE, _DISTANCE_PRIOR = 0.25, 0.003
_SURFACE_WEIGHT, _FREE_WEIGHT = 0.002, 0.02
_WITHOUT_DEPTH = 0.2
_ERROR_FLOOR, _NEGLIGIBLE = 0.3, 3e-4


class Fitter:
    """`poses` and `gains` are read at each step, so they may be refined in place."""

    def __init__(self, volume: Volume, shots: Shots, poses: Tensor, gains: Tensor, seed: int = 0) -> None:
        self.volume, self._poses, self._gains, device = volume, poses, gains, volume.distance.device
        self._colors = torch.from_numpy(shots.colors).to(device)
        self._depths = torch.from_numpy(shots.depths).to(device)
        self._intrinsics = gains.new_tensor([(c.fx, c.fy, c.cx, c.cy) for c in shots.cameras]).T.contiguous()
        self._batch = max(256, min(_BATCH[device.type], shots.depths.size // 40))
        self._random = torch.Generator(device).manual_seed(seed)
        self.state = {
            "distance": torch.zeros_like(volume.distance),
            "color": torch.zeros_like(volume.distance),
            "detail": torch.zeros_like(volume.detail[:, 0]),
        }
        """For each vertex, how much it has learnt: the more, the smaller its steps."""
        frames, height, width = shots.depths.shape
        self._errors = torch.full((frames, -(-height // _TILE), -(-width // _TILE)), 0.03, device=device)
        self._queue: list[Tensor] = []

    def step(self) -> float:
        """Returns the mean squared colour error before it, as if all pixels had been drawn evenly."""
        volume, tiles = self.volume, self._next_tiles()
        rays, photo, measured = self._rays(tiles)
        on_surface = volume.lattice.around(rays.at(measured))
        offsets = on_surface.read(volume.distance).requires_grad_()
        noise = _noise(offsets.detach(), measured)
        # Most rays skip to their measured depth. The others look for what floats before it.
        skips = torch.rand(len(rays), generator=self._random, device=tiles.device) > 0.3
        spans = march(volume, rays, (measured - 1.5 * FAR - 3 * noise) * skips)
        points = rays.at(spans.middles, spans.ray)
        coarse, fine = volume.lattice.around(points), volume.detail_lattice.around(points * DETAIL)
        distances = spans.distances.clone().requires_grad_()
        colors = (coarse.read(volume.color) + fine.read(volume.detail)).requires_grad_()

        weights = spans.weights(rays, distances)
        met = spans.total(weights.detach(), len(rays)) > 0
        errors = ((spans.total(colors * weights, len(rays)) - photo) * met).square().sum(0)
        loss = errors.sum() / 2 + _depth_loss(spans, distances, offsets, measured, noise)
        by_color, by_distance, by_offset = torch.autograd.grad(loss, (colors, distances, offsets))

        # Until an outline is in its place, its colour must not be painted on what lies behind it.
        reading = pick(measured, spans.ray)
        behind = spans.middles > reading + pick(2 * FAR + 4 * noise, spans.ray)
        trust = torch.where(behind, torch.where(reading > 0, 0.1, _WITHOUT_DEPTH), 1)
        weights, by_color = weights.detach() * trust, by_color * trust
        _average(volume.color, self.state["color"], coarse, by_color, weights, _COLOR_RATE, _COLOR_PRIOR)
        _average(volume.detail, self.state["detail"], fine, by_color, weights, _DETAIL_RATE, _DETAIL_PRIOR)
        # Inside a surface, or well outside, the distance hardly matters.
        ends = (by_distance.flatten().abs() > _NEGLIGIBLE).nonzero()[:, 0]
        at_ends = volume.lattice.around(rays.at(pick(spans.ends, ends), pick(spans.ray.repeat(2), ends)))
        self._adagrad(at_ends, pick(by_distance, ends))
        self._adagrad(on_surface, by_offset)
        volume.clear_empty_block()
        errors, known = errors.detach() / 3, pick(self._errors, tiles)
        self._errors.view(-1)[tiles] = (0.7 * known.square() + 0.3 * errors).sqrt()
        rarity = 1 / (known + _ERROR_FLOOR * self._mean_error)
        return float((errors * rarity).sum() / rarity.sum())

    def forget(self) -> None:
        """Take larger steps again, after the frames have been moved."""
        for learnt in self.state.values():
            learnt *= 0.5

    def _next_tiles(self) -> Tensor:
        """Tiles that fit badly are drawn more often."""
        if not self._queue:
            self._mean_error, batches = float(self._errors.mean()), 8
            total = (self._errors.flatten() + _ERROR_FLOOR * self._mean_error).double().cumsum(0)
            count = batches * self._batch
            marks = torch.rand(count, generator=self._random, device=total.device, dtype=torch.float64)
            marks = (marks + torch.arange(count, device=total.device)) * (total[-1] / count)
            tiles = torch.searchsorted(total, marks).clamp(max=len(total) - 1)
            self._queue = list(tiles.view(-1, batches).T.contiguous())
        return self._queue.pop()

    def _rays(self, tiles: Tensor) -> tuple[Rays, Tensor, Tensor]:
        """One in each tile, its colour at unit exposure, and its measured length or 0."""
        (_, down, across), (_, height, width) = self._errors.shape, self._depths.shape
        within = torch.randint(_TILE, (2, len(tiles)), generator=self._random, device=tiles.device)
        frame = tiles // (down * across)
        u = (tiles % across * _TILE + within[0]).clamp(max=width - 1)
        v = (tiles // across % down * _TILE + within[1]).clamp(max=height - 1)
        poses = columns(self.volume.to_voxels(self._poses)[:, :3].flatten(1).T.contiguous(), frame)
        rays = Rays.through(u, v, columns(self._intrinsics, frame), poses.view(3, 4, -1))
        pixel = (frame * height + v) * width + u
        photo = pick(self._colors, pixel * 3 + torch.arange(3, device=tiles.device)[:, None])
        photo = photo / columns(255 * self._gains.T, frame)
        return rays, photo, pick(self._depths, pixel) * rays.stretch / self.volume.voxel

    def _adagrad(self, stencil: Stencil, gradient: Tensor) -> None:
        gradient, squares = stencil.weights * gradient, self.state["distance"]
        stencil.add(squares, gradient.square())
        scale = (pick(squares, stencil.rows) + _DISTANCE_PRIOR).rsqrt()
        stencil.add(self.volume.distance, -_DISTANCE_RATE * gradient * scale)
        rows = stencil.rows.flatten().long()
        self.volume.distance.scatter_(0, rows, pick(self.volume.distance, rows).clamp(-FAR, FAR))


def _noise(offsets: Tensor, measured: Tensor) -> Tensor:
    """How far each depth reading may be off, in voxels, going by how the batch fits the surfaces."""
    shares = (offsets.abs() / measured.square())[measured > 0]
    return 1.5 * (shares.median() if len(shares) else 0) * measured.square()


def _depth_loss(spans: Spans, distances: Tensor, offsets: Tensor, measured: Tensor, noise: Tensor) -> Tensor:
    """A surface is where depth was measured, and nothing is before it."""
    spread = noise + 0.1
    trust = (measured > 0) * 0.1 / spread
    surface = (trust * (1 + (offsets / spread).square()).sqrt()).sum()
    too_near = spans.ends[1] < pick(measured - 1.5 - 4 * noise, spans.ray)
    free = ((-distances[1]).clamp(min=0) * too_near * pick(trust, spans.ray)).sum()
    return _SURFACE_WEIGHT * surface + _FREE_WEIGHT * free


def _average(
    table: Tensor,
    seen: Tensor,
    stencil: Stencil,
    gradient: Tensor,
    weights: Tensor,
    rate: float,
    prior: float,
) -> None:
    """Steps that shrink as a running mean's do. Unlike Adam's, they are small where the error is."""
    stencil.add(seen, stencil.weights * weights)
    steps = stencil.weights * (-rate / (pick(seen, stencil.rows) + prior))
    stencil.add(table, gradient[:, None] * steps)
