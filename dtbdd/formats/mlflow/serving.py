"""What `pyfunc` calls on the model in a folder, and so what it hands back."""

from dataclasses import dataclass, replace

from dtbdd.errors import UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.formats.mlflow.signature import Signature, read_signature
from dtbdd.space.values import spell

# Parameters that XGBoost's `predict` takes, each with the values that change nothing. `pyfunc` drops all others.
_HARMLESS: dict[str, tuple[object, ...]] = {"base_margin": (None,), "ntree_limit": (None, 0)}
_HARMLESS_TO_BOOSTER: dict[str, tuple[object, ...]] = {
    "ntree_limit": (None, 0),
    "validate_features": (),  # `pyfunc` passes that itself, so a second one is an error.
    **dict.fromkeys(("pred_leaf", "pred_contribs", "pred_interactions", "training"), (None, False)),
}


@dataclass(frozen=True)
class Serving:
    flavour: str
    kind: str  # The class that loads the file, where the flavour names it.
    method: str
    signature: Signature
    margins: bool = False  # XGBoost's `output_margin`.
    rounds: int | None = None  # The end of its `iteration_range`.

    @property
    def is_booster(self) -> bool:
        return self.kind == "Booster"


def read_serving(index: Entry, flavour: str) -> Serving:
    flavours = index["flavors"]
    method = flavours.get("python_function", {}).get("predict_fn", "predict").text()
    if method != "predict" and (flavour, method) != ("sklearn", "predict_proba"):
        raise UnsupportedError(
            f"this MLflow model is served by its method {spell(method[:60])}, which is not modelled; "
            "give the model's file to compare what it predicts"
        )
    own, kind = flavours[flavour], ""
    if flavour in ("xgboost", "lightgbm"):
        kind = own.get("model_class", "Booster").text().rpartition(".")[2]
    elif flavour == "catboost":
        kind = own.get("model_type", "").text()
    serving = Serving(flavour, kind, method, read_signature(index))
    return _with_defaults(serving) if flavour == "xgboost" else serving  # No other flavour passes them on.


def _with_defaults(serving: Serving) -> Serving:
    harmless = _HARMLESS_TO_BOOSTER if serving.is_booster else _HARMLESS
    for name, default in serving.signature.defaults:
        if name == "output_margin":
            serving = replace(serving, margins=bool(default.content))
        elif name == "iteration_range":
            serving = replace(serving, rounds=_rounds(default))
        elif name in harmless and default.content not in harmless[name]:
            raise UnsupportedError(f"the signature's default for XGBoost's parameter {name} is not modelled")
    return serving


def _rounds(given: Entry) -> int | None:
    if given.content is None:
        return None
    ends = given.integers().tolist()
    if len(ends) != 2 or ends[0] != 0 or ends[1] < 0:
        raise UnsupportedError(f"the signature's iteration_range {ends[:5]} is not modelled; it must start at round 0")
    return ends[1] or None
