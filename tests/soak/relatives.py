"""One trained model, and the ways to make relatives of it. What a library will not do is counted with its reason."""

import copy
import re
from dataclasses import replace

import catboost
import numpy as np

from tests.soak import edits, subjects, training


class Relatives:
    """`members` starts with the model itself. `twins` are pairs that must be compared."""

    def __init__(self, random, recipe, table, folder):
        self.random, self.recipe, self.table, self.folder = random, recipe, table, folder
        self.library, self.seed = recipe.library, random.integers(2**31)
        self.members, self.twins, self.skipped = [], [], []
        self.model = self.attempt("training", lambda: training.train(recipe, table, self.seed))
        if self.model is not None:
            self.add("model", lambda: self.model)

    def attempt(self, step, make):
        try:
            return make()
        except Exception as error:  # Trainers and exporters raise every type. Only library calls come here.
            line = re.sub(r"\[[\d:]+\] |\S+\.(cc|cpp|h):\d+:? ", "", str(error).strip().partition("\n")[0])
            self.skipped.append(f"{self.library} {step}: {type(error).__name__}: {line[:100]}")
            return None

    def add(self, name, make, layout=None, wrap=None, rows=None):
        """The model that `make` gives joins the members, if its library can run it."""

        def checked():
            subject = (wrap or self._subject)(name, make(), layout or self.table.layout)
            subject.run(subject.layout.shaped(self.table.rows[:3] if rows is None else rows[:3]))
            return subject

        subject = self.attempt(name, checked)
        self.members += [subject] if subject else []
        return subject

    def add_twins(self, *members):
        self.twins += [members] if all(members) else []

    def _subject(self, name, model, layout):
        if self.library == "catboost" and isinstance(model, bytes):
            (self.folder / "catboost").write_bytes(model)
            loaded = type(self.model)().load_model(str(self.folder / "catboost"), "json")
            plain = catboost.CatBoost().load_model(str(self.folder / "catboost"), "json")
            usual, plain = (subjects.of_catboost(name, opened, layout, model) for opened in (loaded, plain))
            return replace(usual, plain=plain)
        return training.SUBJECT_OF[self.library](name, model, layout)

    def retrain(self, name, table):
        return self.add(name, lambda: training.train(self.recipe, table, self.seed), table.layout, rows=table.rows)

    def change(self, name, change):
        """A copy of the fitted object, changed in place."""

        def changed():
            model = copy.deepcopy(self.model)
            change(model)
            return model

        return self.add(name, changed)

    def booster(self):
        """The native object inside an estimator."""
        if self.library == "catboost":
            self.model.save_model(str(self.folder / "catboost"))
            return catboost.CatBoost().load_model(str(self.folder / "catboost"))
        return getattr(self.model, "get_booster", lambda: getattr(self.model, "booster_", self.model))()

    def saved(self):
        """What the library's file holds. scikit-learn has none, so it is the object."""
        if self.library == "catboost":
            self.model.save_model(str(self.folder / "catboost"), "json", pool=training.catboost_pool(self.table))
            return (self.folder / "catboost").read_bytes()
        if self.library == "xgboost":
            return bytes(self.booster().save_raw("json"))
        return self.booster().model_to_string() if self.library == "lightgbm" else self.model

    def add_file(self):
        if self.library == "catboost":  # Its JSON loader shifts numbers, so the object speaks for the file.
            usual, plain = (
                subjects.of_catboost("file", m, self.table.layout, self.saved()) for m in (self.model, self.booster())
            )
            self.members.append(replace(usual, plain=plain))
        elif self.library != "sklearn":
            self.add("file", self.saved)

    def add_edit(self):
        how, edited = getattr(edits, f"edit_{self.library}")(self.random, self.saved())
        self.add(f"edited {how}", lambda: edited)

    def add_leaves(self, name, change):
        edited = edits.with_leaves(self.library, self.saved(), lambda leaves, at: np.array(change(leaves, at)))
        return self.add(name, lambda: edited)

    def add_graph(self, name, proto):
        return self.add(name, lambda: proto, wrap=subjects.of_onnx)

    def add_export(self):
        """The graph, if the exporter writes one that onnxruntime runs."""
        arguments = self.random, self.recipe, self.model, self.table, self.folder
        proto = self.attempt("export", lambda: training.export(*arguments))
        return proto if proto is not None and self.add_graph("onnx", proto) else None
