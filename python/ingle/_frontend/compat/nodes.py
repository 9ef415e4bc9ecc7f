"""The private entries in the metadata of an FX graph's nodes."""

from torch.fx import Node


def find_module_path(node: Node) -> str | None:
    """The path of the innermost module whose call made the node, if any did."""
    modules = list(node.meta.get("nn_module_stack", {}).values())
    # Export's own passes give their nodes a made-up path.
    if not modules or modules[-1][0] == "_empty_nn_module_stack_from_metadata_hook":
        return None
    path: str = modules[-1][0]
    return path


def is_marked_as_attribute(node: Node) -> bool:
    """Whether Dynamo took this input of its graph from a module's parameters or buffers."""
    return "_dynamo_static_input_type" in node.meta.get("tensor_dict", {})
