"""The CNN's designs: two stacks of one to six layers, an optimiser and its learning rate."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ...engine.space import Design, Pick

Layer = Mapping[str, Any]
ACTIVATIONS = ("gelu", "elu", "selu", "relu", "sigmoid", "softplus", "hardswish", "tanh")
LAYER_GENES: dict[str, dict[str, Sequence[Any]]] = {
    "convolutions": {
        "width": (8, 16, 32, 64, 128, 256),
        "batch_norm": (False, True),
        "activation": ACTIVATIONS,
        "dropout": (0.0, 0.1, 0.2),
        "pooling": ("none", "max", "average"),
    },
    "dense": {
        "width": (32, 64, 128, 256, 512),
        "batch_norm": (False, True),
        "activation": ACTIVATIONS,
        "dropout": (0.0, 0.1, 0.25, 0.5),
    },
}
TRAINING_GENES: dict[str, Sequence[Any]] = {
    "optimiser": ("adam", "adamax", "rmsprop", "adagrad", "adadelta", "sgd", "nadam", "radam"),
    "learning_rate_factor": (0.25, 0.5, 1.0, 2.0),  # Of the optimiser's usual rate.
}
MAX_LAYERS = 6
# How likely a random design is to have each option. Drawn evenly, nearly every design would hold a saturating or
# unnormalised layer somewhere, and learn nothing within a trial. Mutation reaches all options alike.
_ODDS = {
    "batch_norm": (1, 6),
    "activation": (4, 1, 1, 4, 0.3, 0.3, 4, 0.5),
    "pooling": (0.3, 6, 2),
    "dropout": (8, 2, 1, 0.5),
    "width": (0.3, 2, 4, 2, 0.5, 0.1),
}
_DENSE_DEPTHS = (20, 1.5, 0.5, 0.2, 0.1, 0.1)


def _draw(options: Sequence[Any], odds: Sequence[float], rng: np.random.Generator) -> Any:
    weights = np.array(odds[: len(options)], float)
    return options[int(rng.choice(len(options), p=weights / weights.sum()))]


def _other(options: Sequence[Any], current: Any, rng: np.random.Generator) -> Any:
    others = [option for option in options if option != current]
    return others[rng.integers(len(others))]


def sides(design: Design, image: tuple[int, ...]) -> list[tuple[int, int]]:
    """Height and width of each convolution's input, and of the last one's output."""
    found = [(image[0], image[1])]
    for layer in design["convolutions"]:
        height, width = found[-1]
        found.append((height, width) if layer["pooling"] == "none" else (height // 2, width // 2))
    return found


@dataclass(frozen=True)
class CnnSpace:
    image: tuple[int, ...]  # Height, width, channels.
    classes: int
    budget: int  # Multiply-adds for an image.
    # A random design inherits next to nothing from a trained network, so most of a first generation are its mutants.
    mutant_share = 0.8

    def sample(self, rng: np.random.Generator) -> Design:
        """Most pool the image down to about 4 pixels a side, and double their filters on the way.

        Shallower networks memorise faster and generalise worse, and a first trial cannot tell.
        """
        usual = max(2, round(math.log2(min(self.image[:2]) / 4)))
        odds = [
            0.3 ** (depth - usual) if depth >= usual else 0.05 ** (usual - depth) for depth in range(1, MAX_LAYERS + 1)
        ]
        stacks = {
            stack: [
                {gene: _draw(options, _ODDS[gene], rng) for gene, options in genes.items()}
                for _ in range(_draw(range(1, MAX_LAYERS + 1), depths, rng))
            ]
            for (stack, genes), depths in zip(LAYER_GENES.items(), (odds, _DENSE_DEPTHS), strict=True)
        }
        first = min(stacks["convolutions"][0]["width"], 32)
        for depth, layer in enumerate(stacks["convolutions"]):
            layer["width"] = min(first * 2**depth, 256)
        return self.repaired(stacks | {gene: _other(options, None, rng) for gene, options in TRAINING_GENES.items()})

    def crossover(self, first: Design, second: Design, rng: np.random.Generator) -> tuple[Design, Design]:
        """One point, at the same share of both parents' layers, so that children can have new depths."""
        genes = [*LAYER_GENES, *TRAINING_GENES]
        at = int(rng.integers(len(genes)))
        share = rng.random()

        def child(head: Design, tail: Design) -> Design:
            made = {gene: (head if index < at else tail)[gene] for index, gene in enumerate(genes)}
            if (stack := genes[at]) in LAYER_GENES:
                front = head[stack]
                back = tail[stack]
                layers = front[: round(share * len(front))] + back[round(share * len(back)) :]
                made[stack] = layers[:MAX_LAYERS] or front[:1]
            return self.repaired(made)

        return child(first, second), child(second, first)

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design:
        """A stack counts as one gene, and mutates by one edit: a layer inserted, removed or changed in one respect."""
        mutant = dict(design)
        for stack in LAYER_GENES:
            if rng.random() < rate:
                mutant[stack] = _edited(stack, design[stack], rng)
        for gene, options in TRAINING_GENES.items():
            if rng.random() < rate:
                mutant[gene] = _other(options, design[gene], rng)
        return self.repaired(mutant)

    def encode(self, design: Design) -> list[float]:
        encoded: list[float] = []
        for stack, genes in LAYER_GENES.items():
            for depth in range(MAX_LAYERS):
                layer = design[stack][depth] if depth < len(design[stack]) else {}
                encoded += _encoded(genes, layer)
        return [*encoded, *_encoded(TRAINING_GENES, design)]

    def assemble(self, pick: Pick) -> Design:
        design = {gene: pick(gene, options) for gene, options in TRAINING_GENES.items()}
        for stack, genes in LAYER_GENES.items():
            design[stack] = [
                {gene: pick(f"{stack}.{depth}.{gene}", options) for gene, options in genes.items()}
                for depth in range(pick(stack, range(1, MAX_LAYERS + 1)))
            ]
        return self.repaired(design)

    def parameters(self, design: Design) -> dict[str, Any]:
        values = {gene: design[gene] for gene in TRAINING_GENES}
        for stack in LAYER_GENES:
            values[stack] = len(design[stack])
            for depth, layer in enumerate(design[stack]):
                values |= {f"{stack}.{depth}.{gene}": value for gene, value in layer.items()}
        return values

    def costs(self, design: Design) -> list[int]:
        """Multiply-adds of each layer for one image: convolutions, dense layers, and the output."""
        areas = [math.prod(side) for side in sides(design, self.image)]
        channels = [self.image[2], *(layer["width"] for layer in design["convolutions"])]
        units = [areas[-1] * channels[-1], *(layer["width"] for layer in design["dense"]), self.classes]
        convolutions = [9 * area * a * b for area, a, b in zip(areas, channels, channels[1:], strict=False)]
        dense = [a * b for a, b in pairwise(units)]
        return convolutions + dense

    def repaired(self, design: Design) -> Design:
        """Pools no image to nothing, and keeps within the budget."""
        fixed = {**design, **{stack: [dict(layer) for layer in design[stack]] for stack in LAYER_GENES}}
        for layer in reversed(fixed["convolutions"]):
            if min(sides(fixed, self.image)[-1]) < 1:
                layer["pooling"] = "none"
        while (cost := sum(self.costs(fixed))) > self.budget:
            cheaper = min(self._savings(fixed), key=lambda each: sum(self.costs(each)), default=fixed)
            if sum(self.costs(cheaper)) >= cost:
                break  # Nothing is smaller, as with very many classes on very small images.
            fixed = cheaper
        return fixed

    def _savings(self, design: dict[str, Any]) -> list[dict[str, Any]]:
        """The design with one layer halved; when none can be, with one more pooling or one layer fewer."""

        def edit(stack: str, depth: int, *layers: Layer) -> dict[str, Any]:
            return design | {stack: [*design[stack][:depth], *layers, *design[stack][depth + 1 :]]}

        places = [(stack, depth, layer) for stack in LAYER_GENES for depth, layer in enumerate(design[stack])]
        halved = [
            edit(stack, depth, layer | {"width": layer["width"] // 2})
            for stack, depth, layer in places
            if layer["width"] > LAYER_GENES[stack]["width"][0]
        ]
        if halved:
            return halved
        can_pool = min(sides(design, self.image)[-1]) > 1
        pooled = [
            edit(stack, depth, layer | {"pooling": "max"})
            for stack, depth, layer in places
            if can_pool and layer.get("pooling") == "none"
        ]
        shortened = [edit(stack, depth) for stack, depth, _ in places if len(design[stack]) > 1]
        return pooled + shortened


def _edited(stack: str, layers: Sequence[Layer], rng: np.random.Generator) -> list[Layer]:
    genes = LAYER_GENES[stack]
    depth = int(rng.integers(len(layers)))
    edited = list(layers)
    edits = [*genes, "width"]  # Listed twice, the width changes twice as often as any other gene.
    if len(layers) < MAX_LAYERS:
        edits.append("insert")
    if len(layers) > 1:
        edits.append("remove")
    edit = edits[rng.integers(len(edits))]
    match edit:
        case "insert":  # As wide as the layer before it, so that it can start as the identity.
            inserted = {**layers[depth], "dropout": 0.0}
            if "pooling" in genes:
                inserted["pooling"] = "none"
            edited.insert(depth + 1, inserted)
        case "remove":
            del edited[depth]
        case _:
            edited[depth] = {**layers[depth], edit: _other(genes[edit], layers[depth][edit], rng)}
    return edited


def _encoded(genes: Mapping[str, Sequence[Any]], values: Mapping[str, Any]) -> Iterator[float]:
    """Names one-hot, and numbers by their place among the options. An absent layer is all zeros."""
    for gene, options in genes.items():
        if isinstance(options[0], str):
            yield from (float(values.get(gene) == option) for option in options)
        else:
            yield 1.0 + options.index(values[gene]) if values else 0.0
