"""Any model as one function from rows to the numbers explained."""

import copy
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from alescore.base.arrays import Array, Estimator, Floats, Frame
from alescore.base.checking import names
from alescore.base.errors import AlescoreError, listing
from alescore.base.outcome import chosen_classes
from alescore.data.containers import container_of, to_pandas
from alescore.data.table import Table
from alescore.engines.base import NO_LABELS, Interface
from alescore.engines.libraries import class_name, final_step, interface_of, library, predictor
from alescore.engines.links import Outputs, summed_classes
from alescore.engines.respelling import Respelling, respelt

_MOST_LABELS = 10


@dataclass(frozen=True)
class Model:
    raw: Estimator
    interface: Interface
    pos_label: object = None
    respellings: tuple[Respelling, ...] = ()

    @classmethod
    def of(cls, model: Estimator, pos_label: object = None) -> "Model":
        owner = getattr(model, "__self__", None)
        if hasattr(owner, "classes_") and model.__name__ == "predict_proba":
            model = owner
        interface = interface_of(model)
        pos_label = interface.positive if pos_label is None else pos_label
        if interface.classes is not None:
            chosen_classes(interface.classes, pos_label)
        elif pos_label is not None and not interface.function:
            raise AlescoreError("`pos_label` is for classifiers, and this model is a regressor.")
        return cls(model, interface, pos_label)

    @property
    def name(self) -> str:
        return str(getattr(self.raw, "__name__", type(self.raw).__name__))

    @cached_property
    def outputs(self) -> Outputs:
        classes = self.interface.classes
        return None if classes is None else chosen_classes(classes, self.pos_label)

    def classes_of(self, output: int) -> tuple[str, ...]:
        """Return the labels of the classes that an output sums. A function's are its columns' numbers."""
        if self.interface.classes is None or self.outputs is None:
            return (str(output),) if self.pos_label == "all" else names(self.pos_label)
        return tuple(self.interface.classes[k] for k in self.outputs[output])

    def names_column(self, name: str) -> bool:
        """Tell whether the model is known to take a column of this name."""
        formula = self.interface.formula
        return name in (self.interface.inputs or ()) or (
            formula is not None and _mentions(formula, name)
        )

    def per_unit_of_exposure(self) -> "Model":
        """Return the model whose predictions are rates: that with an offset of log 1."""
        if self.interface.classes is not None or self.interface.score:
            raise AlescoreError(
                f"`exposure` is for a model of counts, and {self.name} gives classes or scores."
            )
        if library(predictor(self.raw)) != "xgboost" or not self.interface.counts:
            return replace(self, interface=replace(self.interface, cautions=()))
        # XGBoost starts from the offset that it is given, or else from a base score of its own.
        model = copy.deepcopy(self.raw)
        final = predictor(model)
        booster = final.get_booster() if hasattr(final, "get_booster") else final
        saved = json.loads(booster.save_raw("json"))
        saved["learner"]["learner_model_param"]["base_score"] = "[1]"
        booster.load_model(bytearray(json.dumps(saved).encode()))
        return Model.of(model)

    def inputs_of(self, table: Table, *, named: bool) -> tuple[str, ...]:
        """Return the columns that the model takes, in its order. `named`: the table's names are real."""
        interface = self.interface
        if interface.formula is not None:
            return tuple(n for n in table.names if _mentions(interface.formula, n))
        if interface.inputs is not None and named:
            # LightGBM stores "a b" as "a_b".
            ours = {n.replace(" ", "_"): n for n in table.names} | {n: n for n in table.names}
            if lacking := [n for n in interface.inputs if n not in (*ours, *interface.optional)]:
                raise AlescoreError(
                    f"The model was fitted on {listing(lacking)}, which the data lacks. "
                    f"The data has {listing(table.names)}."
                )
            return tuple(ours[name] for name in interface.inputs if name in ours)
        if interface.width not in (None, len(table.names)):
            raise AlescoreError(
                f"The model takes {interface.width} columns and the data has {len(table.names)}. "
                "They cannot be matched by name, so pass exactly its columns, in its order."
            )
        return table.names

    def deliver(self, frame: Frame) -> Frame:
        """Return the rows in the container, and with the spelling, that the model needs."""
        if self.respellings:
            frame = respelt(frame, self.respellings)
        needs = self.interface.needs
        inputs = self.interface.inputs
        if isinstance(frame, np.ndarray):
            named = inputs is not None and needs in ("named", "pandas")
            return pd.DataFrame(frame, columns=inputs).infer_objects() if named else frame
        if needs in ("pandas", "array") and not isinstance(frame, pd.DataFrame):
            frame = to_pandas(container_of(frame))
        # scikit-learn warns on every call with text names that it was not fitted on.
        if needs == "array" and all(isinstance(label, str) for label in frame.columns):
            return frame.to_numpy()
        return frame

    def _output(self, frame: Frame) -> Array:
        try:
            with np.errstate(over="ignore"):  # an infinite prediction is refused by its row
                output = np.asarray(self.interface.predict(self.deliver(frame)))
        except Exception as error:
            raise AlescoreError(
                f"The model failed on the data{_suspects(frame)}. "
                f"{type(error).__name__}: {' '.join(str(error).split())[:500]}"
            ) from error
        if output.ndim not in (1, 2) or len(output) != len(frame):
            raise AlescoreError(
                f"The model returned an output of shape {output.shape} for {len(frame)} rows. "
                "It must return one prediction, or one row of probabilities, for each."
            )
        if output.dtype.kind not in "iuf":
            raise AlescoreError(f"The model returned class labels. {NO_LABELS}")
        return output

    def predict(self, frame: Frame) -> Floats:
        """Return the checked predictions, as outputs x rows."""
        chosen = self._chosen(self._output(frame).astype(np.float64))
        if np.isnan(chosen).any():
            raise AlescoreError(
                f"The model returned NaN for some rows{_suspects(frame)}. "
                "Drop or fill those rows, or mend the model."
            )
        return chosen

    def refuse_labels(self, frame: Frame) -> None:
        """Refuse a function that gives these typical rows a few whole numbers."""
        output = self._output(frame)
        few = len(np.unique(output)) <= min(_MOST_LABELS, len(output) // 4)
        if output.dtype.kind in "iu" and few:
            raise AlescoreError(f"The model returned class labels. {NO_LABELS}")

    def _chosen(self, output: Floats) -> Floats:
        """Return the outputs that are explained, as outputs x rows, from what the model returned."""
        single = output.ndim == 1 or output.shape[1] == 1
        if self.interface.classes is not None:
            by_class = self._by_class(output.reshape(len(output), -1).T, self.interface.classes)
            return summed_classes(by_class, self.outputs)
        if single and self.interface.function and self.pos_label is not None:
            raise AlescoreError(
                "The function returns one number for each row, so `pos_label` has nothing to "
                "choose from. Leave it out, or return a column for each class."
            )
        if single:
            return output.reshape(1, -1)
        if not self.interface.function or not np.allclose(output.sum(axis=1), 1, atol=1e-4):
            raise AlescoreError(
                f"The model returned {output.shape[1]} columns that are not class probabilities. "
                "Pass a function that returns the one to explain."
            )
        columns = tuple(map(str, range(output.shape[1])))
        return summed_classes(output.T, chosen_classes(columns, self.pos_label))

    def _by_class(self, output: Floats, classes: Sequence[str]) -> Floats:
        """Return a row for each class. Nothing is called a probability unless it behaves as one."""
        if self.interface.score:
            return np.array([-output[-1], output[-1]]) if len(classes) == 2 else output
        output = np.array([1 - output[0], output[0]]) if len(output) == 1 else output
        astray = np.abs(output - 0.5).max(axis=0) > 0.5 + 1e-6
        # A library's own classifier breaks this only for several labels; a user's may recalibrate.
        final = final_step(self.raw)
        if class_name(final).startswith(("sklearn.", "xgboost.", "lightgbm.", "catboost.")):
            astray |= np.abs(output.sum(axis=0) - 1) > 1e-3
        if len(output) != len(classes) or astray.any():
            raise AlescoreError(
                "The model's outputs are not probabilities of classes that exclude one another. For "
                "several labels, or a raw score, pass a function that returns the one to explain."
            )
        return output


def _mentions(formula: str, name: str) -> bool:
    """Tell whether a formula has a column: x in x.clip(0), but not in x(y), np.x or Q("x.y")."""
    return (
        re.search(rf"""(?<![\w.]){re.escape(name)}(?![\w(]|\.[\w.]*["'`])""", formula) is not None
    )


def _suspects(frame: Frame) -> str:
    """Name the columns that most often make a model fail."""
    table = Table.of(frame)
    found = {
        "infinity": [name for name in table.names if np.isinf(table.values(name)).any()],
        "missing values": [name for name in table.names if np.isnan(table.values(name)).any()],
    }
    notes = [f"{what} in {listing(names, 5)}" for what, names in found.items() if names]
    return f" (it has {' and '.join(notes)})" if notes else ""
