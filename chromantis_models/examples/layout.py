"""Which signals each example reads and forecasts, and which network it goes to."""

from dataclasses import dataclass

import numpy as np

from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem
from chromantis_models.examples.choices import ExampleRecipe

BLANK = -1


@dataclass(frozen=True, eq=False)
class Layout:
    """An example is one *group* of signals at one origin. A *component* is one of a seed's networks."""

    signals: Array  # (group, channel) positions in the problem, or BLANK: outputs, other targets, covariates
    outputs: int
    covariates: int
    pathogens: int  # among one group's outputs
    component: Array  # (group,)
    target_groups: int  # the groups after these are extra epidemics
    identity: Array  # (group, group): one-hot, and an extra epidemic also flags the pathogen it resembles
    is_secondary: Array  # (group, channel): a measure other than the problem's first

    @property
    def components(self) -> int:
        """How many networks each seed has."""
        return int(self.component.max()) + 1

    @property
    def places_of_targets(self) -> list[tuple[int, int]]:
        """For each target, the group and the channel that forecast it."""
        outputs = self.signals[: self.target_groups, : self.outputs]
        return [tuple(np.argwhere(outputs == target)[0].tolist()) for target in range(outputs.max() + 1)]

    def by_target(self, values: Array, seeds: int) -> Array:
        """A model's outputs in the problem's order of targets.

        (member, example, location, output, ...), with examples as `ExampleTables.given` orders them, to (seed, origin,
        target, location, ...).
        """
        own_groups = self.target_groups // self.components
        parts = values.reshape(seeds, self.components, -1, own_groups, *values.shape[2:])
        places = self.places_of_targets
        return np.stack([parts[:, g // own_groups, :, g % own_groups, :, channel] for g, channel in places], 2)


def build_layout(recipe: ExampleRecipe, problem: Problem) -> Layout:
    """The groups of signals that the recipe's examples are made of."""
    measures = list(dict.fromkeys(target.measure for target in problem.targets))
    position = {(signal.pathogen, signal.measure): index for index, signal in enumerate(problem.signals)}
    pathogens = list(dict.fromkeys(target.pathogen for target in problem.targets))
    targets = list(range(len(problem.targets)))

    def of(pathogen: str) -> list[int]:
        return [position.get((pathogen, measure), BLANK) for measure in measures]

    outputs = {
        "pooled": [of(pathogen) for pathogen in (*pathogens, *recipe.extra_epidemics)],
        "all": [[signal for pathogen in pathogens for signal in of(pathogen)]],
        "pathogen": [of(pathogen) for pathogen in pathogens],
        "target": [[target] for target in targets],
    }[recipe.shape.fit_by]
    pooled = recipe.shape.fit_by == "pooled"
    others = [[] if pooled else [target for target in targets if target not in own] for own in outputs]
    covariates = [index for index, signal in enumerate(problem.signals) if signal.name in recipe.covariates]
    longest = max(map(len, others))
    signals = np.array(
        [own + rest + [BLANK] * (longest - len(rest)) + covariates for own, rest in zip(outputs, others, strict=True)]
    )
    secondary = np.array([signal.measure in measures[1:] for signal in problem.signals])[signals]
    secondary[:, signals.shape[1] - len(covariates) :] = False
    identity = np.eye(len(outputs))
    for group, own in enumerate(outputs if pooled else []):
        first = problem.signals[max(own)]
        if first.resembles in pathogens:
            identity[group, pathogens.index(first.resembles)] = 1
    return Layout(
        identity=identity,
        signals=signals,
        outputs=len(outputs[0]),
        covariates=len(covariates),
        pathogens=len(pathogens) if recipe.shape.fit_by == "all" else 1,
        component=np.zeros(len(outputs), int) if pooled else np.arange(len(outputs)),
        target_groups=len(pathogens) if pooled else len(outputs),
        is_secondary=secondary,
    )
