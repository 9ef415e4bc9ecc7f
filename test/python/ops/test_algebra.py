import torch
from conftest import run_tool
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

VARYING = [
    lambda cube, column: aten.addbmm(column, cube, cube.mT, beta=2, alpha=0.5),
    lambda x, row, column: aten.addmv(column[:, 0], x, row, beta=0.5, alpha=2),
    lambda cube, x: (aten.tensordot(cube, x.T, [2, -2], [0, 1]), aten.inner(cube, x)),
    lambda x, cube: aten._trilinear(x[:, :3], cube, x, [1, 3], [0], [1, 2], [2, 3]),
    lambda x, cube, row: aten.bilinear(x[:, :3], x, cube, row[:2]),
    lambda x, cube, row: (aten.kron(x, cube), aten.linalg_vecdot(x, row), aten.linalg_vander(row)),
    lambda x, y, column: (aten.cross(x, y, 0), aten.linalg_cross(x, column, dim=0)),
    lambda x, y, row: aten.linalg_multi_dot([row, x.T, y]),
    lambda x, y, row: aten.linalg_multi_dot([x.T, y, x.T, y, row]),
]


def test_cases():
    assert_family_matches_eager("Algebra", varying=VARYING)


def test_a_chain_is_multiplied_in_the_cheapest_order():
    text = """
    !tall = !torch.vtensor<[99,2],f32>
    !wide = !torch.vtensor<[2,99],f32>
    func.func @forward(%a: !tall, %b: !wide) -> !tall {
      %all = torch.prim.ListConstruct %a, %b, %a : (!tall, !wide, !tall) -> !torch.list<vtensor>
      %product = torch.aten.linalg_multi_dot %all : !torch.list<vtensor> -> !tall
      return %product : !tall
    }"""
    lowered = run_tool("ingle-opt", "--convert-torch-to-te", text=text)
    assert "tensor<2x2xf32>" in lowered and "99x99" not in lowered
