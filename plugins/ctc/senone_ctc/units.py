"""CTC's labels as `Units`: a phone's first state is its label, and its second the blank."""

from dataclasses import replace

from senone.errors import SenoneError
from senone.hmm.tree import subtree
from senone.interfaces import Task, Units
from senone.neural.labels import label_units, with_blanks

from . import CtcOptions

LM_WEIGHT = 0.8


def ctc_units(options: CtcOptions, task: Task, frame_rate: float) -> Units:
    units = label_units(options.units, options.pieces, task, frame_rate)
    if options.units == "cd-phones":
        if task.source is None:
            raise SenoneError(
                "cd-phones take their context tree from an earlier stage. Put a gmm stage before"
                " this one and name it in align_with, or use phones."
            )
        units = replace(units, tree=subtree(task.source.tree, [task.source.states // 2]))
    return with_blanks(units)
