"""The walk over nested dictionaries, which is most of the work in reading many TreeFARMS trees."""


def flatten(root, list out, dict labels, dict tests, new_label, new_test, Py_ssize_t most):
    """Append each node's number in `labels` or `tests` to `out`, in preorder, until `out` is longer than `most`.

    Returns a list of the first node that is neither a leaf nor a split, which is empty if all went well.
    """
    cdef list pending = [root]
    cdef dict node
    while pending and len(out) <= most:  # The bound also ends a walk through dictionaries that contain themselves.
        item = pending.pop()
        if not isinstance(item, dict):
            return [item]
        node = item if type(item) is dict else dict(item)
        try:
            if "prediction" in node:
                number = labels.get(node["prediction"])
                out.append(new_label(node["prediction"]) if number is None else number)
            else:
                key = node["feature"], node["relation"], node["reference"], node.get("name")
                number = tests.get(key)
                out.append(new_test(key) if number is None else number)
                pending.append(node["false"])
                pending.append(node["true"])
        except (KeyError, TypeError):
            return [item]
    return []
