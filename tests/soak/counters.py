"""CatBoost models with counters (CTR). dtbdd gets some of them with their tables kept, as it reads large ones."""

import contextlib
import json
from dataclasses import replace
from unittest import mock

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.catboost import expansion
from tests.soak import training
from tests.soak.data import pick


def add_counter_relatives(kin):
    kinds = pick(kin.random, ["Borders", "Counter"], ["Buckets"], ["BinarizedTargetMeanValue"], ["Counter"])
    settings = {"one_hot_max_size": 1, "max_ctr_complexity": 3, "simple_ctr": kinds, "combinations_ctr": kinds}
    settings |= {"iterations": 5, "depth": 3, "model_size_reg": 0, "grow_policy": "SymmetricTree"}

    def trained(seed):
        model = type(kin.model)(**kin.model.get_params() | settings | {"random_seed": seed})
        return model.fit(training.catboost_pool(kin.table, kin.table.target(kin.recipe.task)))

    kin.members.clear()
    kin.model = trained(0)
    kin.add("model", lambda: kin.model)
    kin.add_file()
    kin.add_edit()
    kin.add_edit()
    kin.add("other seed", lambda: trained(1))
    document = json.loads(kin.saved())
    if tables := list((document.get("ctr_data") or {}).values()):
        table = pick(kin.random, *tables)
        table["hash_map"][table["hash_stride"] * kin.random.integers(2) + 1] += 30
        kin.add("edited count", lambda: json.dumps(document).encode())
    kept = []
    for member in kin.members:
        # A refused member still counts as refused, in its pair with the model.
        with mock.patch.object(expansion, "MOST_STEPS", 0), contextlib.suppress(UnsupportedError):
            kept.append(replace(member, name=f"{member.name}, as tables", source=dtbdd.load(member.source), plain=None))
    for other in kept[1:]:
        kin.add_twins(kept[0], other)
    kin.add_twins(kin.members[0], kept[0])
