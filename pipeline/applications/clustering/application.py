"""The clustering application. Labels judge a clustering, and no operator ever sees them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.application import Application, Landscape
from ...engine.predictor import as_group
from ...engine.space import Chromosome, Design, design_text
from . import genes, meta_features
from .addition import ADDITIONS, VOTE
from .creation import CREATIONS
from .distances import DISTANCES
from .facts import facts
from .features import fit_projections
from .initialisation import INITIALISATIONS
from .matching import contingency, match
from .membership import MEMBERSHIPS, STOPPING, best_rows, centroids, from_labels, without_empty
from .points import Points
from .predictor import ClusteringPredictor
from .restructuring import Clusters, merge, remove, split
from .seeding import nearest
from .settings import ClusteringSettings


@dataclass(frozen=True)
class State:
    membership: np.ndarray  # Of the training images, so that it survives a change of feature space.
    design: Design | None  # The last one applied, whose rule also places held-out images. None at the start.


class Clustering(Application[State]):
    def __init__(self, settings: ClusteringSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        self.space = Chromosome(genes.GENES | {"features": (*genes.GENES["features"], *settings.backbones)})
        self.feature_names = meta_features.names(fold.classes)
        self._settings = settings
        self._most_clusters = max(2 * fold.classes, fold.classes + 10)
        self._labels = {part: fold.labels(part) for part in fold.rows}
        self._projections = fit_projections(fold, settings.dimensions, rng)
        # Neighbours are sought among a bounded number of training images, or each vote would cost n squared.
        self._voters = rng.permutation(len(fold.rows["train"]))[: max(200, 10 * fold.classes)]
        self._points: dict[Part, dict[str, Points]] = {}
        for part in ("train", settings.select_on):
            self._spaces(part)

    def start(self) -> State:
        return State(np.ones((1, len(self._labels["train"])), np.float32), None)

    def effective(self, state: State, design: Design) -> Design:
        return genes.effective(design, first=state.design is None)

    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """One structural operator, then reassigning and updating until the clusters settle."""
        train = self._spaces("train")[design["features"]]
        distance = DISTANCES[design["distance"]]
        membership = state.membership
        if state.design is None:
            labels = INITIALISATIONS[design["initialisation"]](train, self.fold.classes, distance, rng)
            membership = without_empty(from_labels(labels, labels.max() + 1))
        membership = without_empty(self._restructure(Clusters(membership, train, distance, rng), design))
        add = ADDITIONS[design["addition"]]
        weigh = MEMBERSHIPS[design["membership"]]
        for left in reversed(range(self._settings.inner_iterations)):
            before = membership
            membership = without_empty(weigh(add(before, train, train, design["distance"])))
            if left and before.shape == membership.shape and STOPPING[design["stopping"]](before, membership, train):
                break
        return State(membership, design)

    def _restructure(self, clusters: Clusters, design: Design) -> np.ndarray:
        count = len(clusters.membership)
        train = clusters.train
        match design["step"]:
            case "creation":
                centres = CREATIONS[design["creation"]](train.rows, count, clusters.distance, clusters.rng)
                centres = centres[: self._most_clusters]
                return from_labels(nearest(centres, train.columns, clusters.distance), len(centres))
            case "removal" if count > 1:
                return remove(clusters, design["removal"])
            case "merging" if count > 1:
                return merge(clusters, design["merging"])
            case "splitting" if count < self._most_clusters:
                return split(clusters, design["splitting"])
        return clusters.membership

    def predict(self, state: State, part: Part) -> np.ndarray:
        return self._classes(state)[self._assign(state, part)]

    def as_predictor(self, state: State) -> ClusteringPredictor | None:
        if (design := state.design) is None:
            return None
        space = design["features"]
        train = self._spaces("train")[space]
        (projection,) = (each for each in self._projections if space in each.matrices)
        learned = ADDITIONS[design["addition"]].learn(state.membership, train)
        voters = self._voters[:0]
        if design["addition"] == VOTE:
            voters = self._voters
            learned = (learned[0][voters],)
        arrays = {"mean": projection.mean, "matrix": projection.matrices[space], "voters": train.rows[voters]}
        arrays |= as_group("learned", {str(index): each for index, each in enumerate(learned)})
        return ClusteringPredictor(design, arrays | {"classes": self._classes(state)})

    def state_facts(self, state: State) -> Mapping[str, float]:
        return facts(self._contingency(state))

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        if state.design is None:
            return {}
        space = state.design["features"]
        return meta_features.describe(
            rows=self._spaces(held_out)[space].rows,
            assigned=self._assign(state, held_out),
            truth=self._labels[held_out],
            classes_of=self._classes(state),
            centres=centroids(state.membership, self._spaces("train")[space]),
            classes=self.fold.classes,
            rng=rng,
        )

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        if state.design is None:
            return None
        train = self._spaces("train")[state.design["features"]]
        return meta_features.landscape(
            centroids(state.membership, train), train, self._labels["train"], dimensions, rng
        )

    def save(self, state: State) -> dict[str, np.ndarray]:
        return {"membership": state.membership, "design": np.array(design_text(state.design or {}))}

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        return State(arrays["membership"], json.loads(arrays["design"].item()) or None)

    def _contingency(self, state: State) -> np.ndarray:
        return contingency(best_rows(state.membership), self._labels["train"], len(state.membership), self.fold.classes)

    def _classes(self, state: State) -> np.ndarray:
        return match(self._contingency(state))

    def _assign(self, state: State, part: Part) -> np.ndarray:
        if state.design is None:
            return np.zeros(len(self._labels[part]), int)
        space = state.design["features"]
        add = ADDITIONS[state.design["addition"]]
        train = self._spaces("train")[space]
        points = self._spaces(part)[space]
        return best_rows(add(state.membership, train, points, state.design["distance"]))

    def _spaces(self, part: Part) -> dict[str, Points]:
        """Built on first use, so that the part which is only recorded costs the cell no time."""
        if part not in self._points:
            spaces = {name: rows for each in self._projections for name, rows in each.apply(self.fold, part).items()}
            train = spaces if part == "train" else {name: found.rows for name, found in self._points["train"].items()}
            self._points[part] = {
                name: Points.of(rows, self._voters, train[name][self._voters]) for name, rows in spaces.items()
            }
        return self._points[part]
