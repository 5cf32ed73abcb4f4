"""Several fixed models on the same rows: all that is summed over one segment of them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from alescore.ale.step_map import StepMap
from alescore.core.arrays import Ints
from alescore.effects.moments import Moments, moments_of
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, added, sum_batch
from alescore.grid.placing import Placement


@dataclass(frozen=True)
class SegmentSums:
    sums: list[list[Sums]]  # by model and output
    moments: dict[str, Moments]  # by feature, over the curves of every model that has it

    def __add__(self, other: "SegmentSums") -> "SegmentSums":
        return SegmentSums(
            [added(pair) for pair in zip(self.sums, other.sums, strict=True)],
            {name: moments + other.moments[name] for name, moments in self.moments.items()},
        )


def used_by(subject: Subject, placements: Sequence[Placement]) -> list[Placement]:
    return [placed for placed in placements if placed.axis.feature in subject.table.names]


def sum_segment(
    subjects: Sequence[Subject], placements: Sequence[Placement], rows: Ints, *, errors: bool
) -> SegmentSums:
    owners = {name: subject.table for subject in subjects for name in subject.table.names}
    layouts = (placed.layout(owners[placed.axis.feature]) for placed in placements)
    step_maps = {layout.axis.feature: StepMap.of(layout) for layout in layouts if layout and errors}

    def tally_batch(batch: Ints) -> SegmentSums:
        sums, local = zip(
            *(sum_batch(s, used_by(s, placements), batch, keep=errors) for s in subjects),
            strict=True,
        )
        weights = subjects[0].weights_of(batch)
        moments = {
            name: moments_of(
                step_map,
                owners[name].values(name, batch),
                [one[name] for model in local for one in model if name in one],
                weights,
            )
            for name, step_map in step_maps.items()
        }
        return SegmentSums(list(sums), moments)

    return reduce(operator.add, subjects[0].on(rows).each_batch(tally_batch))
