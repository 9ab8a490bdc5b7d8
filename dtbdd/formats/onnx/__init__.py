"""ONNX, read as onnxruntime runs it. Files are decoded directly, as `import onnx` takes longer than that.

Where onnxruntime departs from the specification, or from what one would expect, the reader follows it:

- Two classes with weights for one. The label is a cut on the raw sum: at 0.5 if no weight in the model is negative,
  even under LOGISTIC, and at 0 otherwise. Without a transform the scores are [1 - s, s] in the first case and [-s, s]
  in the second. Two scores are read as one only in these two forms, or as 1 - p after a sigmoid.
- Two classes with weights for both. The second wins if its score is above 0; this is no argmax. Integer labels come
  out as 0 and 1, whatever the file lists. With two base values, the second class's weights are dropped.
- With one target, LOGISTIC and SOFTMAX are ignored, and only a leaf's first weight counts.
- An output that no reached leaf mentions is 0 in a regressor, without the base value. Without base values, such a
  class cannot win. Models in which this can vary with the input are refused.
- `post_transform` of TreeEnsemble has 1 for the sigmoid and 2 for the softmax, the reverse of the specification.
- Scaler computes (x - offset) * scale in float32. Doubles are rounded once, at the end.
- OneHotEncoder truncates floats, so 1.5 is category 1. With zeros=0, an unknown value is an error.
- Binarizer raises on NaN. LabelEncoder matches NaN as a key only from version 4 on.
- A cast to an integer makes the least integer of NaN and of what is out of range, on x86-64.
- BRANCH_NEQ always sends NaN to the true branch.
- Chains of BRANCH_EQ on small whole numbers are merged where the subtrees look alike, judging by each leaf's first
  weight, and NaN follows the first test.
- BRANCH_MEMBER with a value outside 0 to 30, or with more than 30 values, truncates the input: 2.5 is a member if 2 is.
"""

from dtbdd.formats.source import Source


def recognise(source: Source) -> bool:
    tagged = source.data.startswith(b"\x08")  # The protobuf tag of a model's first field, its IR version.
    return tagged or (source.is_binary and b"ai.onnx" in source.data) or type(source.thing).__name__ == "ModelProto"


def serialized(source: Source) -> bytes:
    return source.thing.SerializeToString() if source.is_object else source.data
