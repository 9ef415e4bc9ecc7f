from op_cases import assert_family_matches_eager

CASES = [
    """
    sizes = list(cube.shape)
    same, other = sizes, sizes.copy()
    sizes.append(seven)
    sizes.insert(-1, 5)
    sizes.extend(other)
    sizes[0] = sizes.pop(2)
    other += [1]
    torch.tensor(same), torch.tensor(other * 2 + [one]), len(same), same[-2]
    """,
    "(one, seven)[x.dim() - 1], x.device.type == 'cpu'",
    """
    sizes = list(image.shape)
    torch.tensor(sizes[1:] + sizes[::-1] + sizes[-2:0:-1] + sizes[9:-9:-3] + sizes[3:1])
    """,
    "x.shape == [3, 4], x.shape != [3], [one] == [1], [half] == [0.5], [half] != [0.5]",
    "seven in [1, 7], x.dim() in [1], str(x.dim()) + 'd' in ['2d'], x.device != y.device",
    "'{}d'.format(x.dim()) == '2d', str(x.dim()) != '2', x.device == y.device, yes is True",
    """
    found: Optional[Tensor] = None
    if x.dim() == 2:
        found = x
    if found is None:
        print("no matrix")
        warnings.warn("no matrix")
    if found is not None:
        result = found * 2
    else:
        raise ValueError("no matrix")
    result
    """,
]
DICTS = """
    parts = dict([({a}, x), ({b}, y), ({a}, x * 2)])
    same, other = parts, torch.ops.aten.dict(parts.copy().items())
    parts[{c}] = row
    parts[{b}] = parts.pop({a}) + parts.get({a}, y)
    other.update({{{c}: column, {a}: parts[{b}]}})
    found = [other[key] for key in other.keys()] + [item[1] for item in same.items()]
    found, same.values(), len(same), {a} in same, same.get({a}) is None
"""
CASES += [DICTS.format(a="'a'", b="'b'", c="'c'"), DICTS.format(a=5, b=-1, c="x.dim()")]


def test_cases():
    assert_family_matches_eager("Lists", CASES)
