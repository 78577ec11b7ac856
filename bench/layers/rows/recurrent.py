"""Recurrent cells, Paddle's and PyTorch's, and the networks around them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.rows.elementwise import activate
from bench.layers.rows.weighted import linear
from bench.layers.sizes import CELLS, MATRICES
from bench.layers.table import IfEmpty, Reach, Twin, layer

State = tuple[Tensor, ...]
Step = Callable[..., State]
Run = Callable[[Tensor], Tensor]

REVERSED = {"reverse": True, "act": "relu"}


def unrolled(step: Step, states: int, size: int, reverse: bool = False) -> Run:
    """The first state is the result."""

    def run(x: Tensor) -> Tensor:
        state, results = (torch.zeros(len(x), size),) * states, []
        for row in x.unbind(1)[:: -1 if reverse else 1]:
            state = step(row, *state)
            results.append(state[0])
        return torch.stack(results[:: -1 if reverse else 1], 1)

    return run


def lstm_gates(z: Tensor, c: Tensor, peepholes: Tensor, act: str = "tanh") -> State:
    (g, i, f, o), (peep_i, peep_f, peep_o) = z.chunk(4, 1), peepholes.chunk(3)
    c = i.addcmul(c, peep_i).sigmoid() * activate(act, g) + f.addcmul(c, peep_f).sigmoid() * c
    return o.addcmul(c, peep_o).sigmoid() * c.tanh(), c


def paddle_lstm(d: Draw, prefix: str = "", reverse: bool = False, act: str = "tanh") -> Run:
    weight = d.weight(f"{prefix}weight", 4 * d.width, d.width)
    bias, peepholes = d.weight(f"{prefix}bias", 7 * d.width).split(4 * d.width)

    def step(x: Tensor, h: Tensor, c: Tensor) -> State:
        return lstm_gates(x + functional.linear(h, weight, bias), c, peepholes, act)

    return unrolled(step, 2, d.width, reverse)


def gru_cell(d: Draw, prefix: str = "", act: str = "tanh") -> Step:
    gates, candidate = d.weight(f"{prefix}weight", 3 * d.width, d.width).split(2 * d.width)
    bias = d.weight(f"{prefix}bias", 3 * d.width)

    def step(x: Tensor, h: Tensor) -> State:
        x_gates, x_candidate = (x + bias).split(2 * d.width, 1)
        update, reset = x_gates.addmm(h, gates.T).sigmoid().chunk(2, 1)
        return (h.lerp(activate(act, x_candidate.addmm(reset * h, candidate.T)), update),)

    return step


def paddle_gru(d: Draw, prefix: str = "", reverse: bool = False, act: str = "tanh") -> Run:
    return unrolled(gru_cell(d, prefix, act), 1, d.width, reverse)


def with_projection(d: Draw, prefix: str = "", **o: Any) -> Run:
    gates, cell = (4, paddle_lstm) if "lstm" in d.layer else (3, paddle_gru)
    project = linear(d, d.width, gates * d.width, f"{prefix}projected.", bias=False)
    run = cell(d, prefix, **o)
    return lambda x: run(project(x))


@layer(CELLS, {}, REVERSED, if_empty=IfEmpty.EMPTY)
def recurrent(d: Draw, **o: Any) -> Twin:
    x, project, act = d.sequence("x"), linear(d, d.width, d.width), o.get("act", "tanh")
    run = unrolled(lambda row, h: (activate(act, row + project(h)),), 1, d.width, "reverse" in o)
    return d.call("x", **o), lambda: run(x)


@layer(CELLS, {}, REVERSED, if_empty=IfEmpty.EMPTY)
def lstmemory(d: Draw, **o: Any) -> Twin:
    x, run = d.sequence("x", 4 * d.width), paddle_lstm(d, **o)
    return d.call("x", **o), lambda: run(x)


@layer(CELLS, {}, REVERSED, names=["grumemory"], if_empty=IfEmpty.EMPTY)
@layer(CELLS, {}, {"naive": True}, names=["gru_group"], reach=Reach.STEP, if_empty=IfEmpty.EMPTY)
@layer(CELLS, names=["gru_unit"], reach=Reach.STEP, if_empty=IfEmpty.EMPTY)
def gru_over_gates(d: Draw, **o: Any) -> Twin:
    x = d.sequence("x", 3 * d.width)
    run = paddle_gru(d, reverse="reverse" in o, act=o.get("act", "tanh"))
    return over_sequence(d, **o), lambda: run(x)


def over_sequence(d: Draw, **o: Any) -> str:
    return f"recurrent_group({d.layer}, x)" if d.layer.endswith("_unit") else d.call("x", **o)


@layer(CELLS, names=["lstmemory_group", "lstmemory_unit"], reach=Reach.STEP, if_empty=IfEmpty.EMPTY)
def lstm_over_gates(d: Draw) -> Twin:
    x, peepholes = d.sequence("x", 4 * d.width), d.weight("bias", 3 * d.width)
    weight = d.weight("gates.weight1", 4 * d.width, d.width)
    run = unrolled(lambda z, h, c: lstm_gates(z.addmm(h, weight.T), c, peepholes), 2, d.width)
    return over_sequence(d), lambda: run(x)


@layer(MATRICES, names=["lstm_step", "get_output"])
def lstm_step(d: Draw) -> Twin:
    z, c, peepholes = d.floats("z", 4 * d.width), d.floats("c"), d.weight("h.bias", 3 * d.width)
    result, index = ("h", 0) if d.layer == "lstm_step" else (d.call("h", '"state"'), 1)
    return f"h = lstm_step(z, c); {result}", lambda: lstm_gates(z, c, peepholes)[index]


@layer(MATRICES, names=["gru_step", "gru_step_naive"])
def gru_step(d: Draw) -> Twin:
    x, h, step = d.floats("x", 3 * d.width), d.floats("h"), gru_cell(d)
    return d.call("x", "h"), lambda: step(x, h)[0]


@layer(
    CELLS,
    {},
    REVERSED,
    names=["simple_lstm", "simple_gru", "simple_gru2"],
    reach=Reach.STEP,
    if_empty=IfEmpty.EMPTY,
)
def one_way(d: Draw, **o: Any) -> Twin:
    x, run = d.sequence("x"), with_projection(d, **o)
    return d.call("x", d.width, **o), lambda: run(x)


@layer(
    CELLS.with_lengths(3, 1, 6),
    {"return_seq": True},
    {},
    names=["bidirectional_lstm", "bidirectional_gru"],
    reach=Reach.STEP,
)
def both_ways(d: Draw, **o: Any) -> Twin:
    x = d.sequence("x")
    forward, backward = (
        with_projection(d, "forward."),
        with_projection(d, "backward.", reverse=True),
    )
    if o:
        return d.call("x", d.width, **o), lambda: torch.cat([forward(x), backward(x)], 2)
    return d.call("x", d.width), lambda: torch.cat([forward(x)[:, -1], backward(x)[:, 0]], 1)


DEEP = {"num_layers": 2, "bidirectional": True}
STARTED = DEEP | {"started": True}


@layer(
    CELLS,
    {},
    DEEP,
    {"num_layers": 3, "bias": False, "dropout": 0.5},
    {"result": "h_n"},
    names=["lstm", "gru"],
    timed=2,
)
@layer(
    CELLS, STARTED, STARTED | {"result": "h_n"}, names=["lstm", "gru"], timed=0, reach=Reach.STEP
)
@layer(
    CELLS,
    STARTED | {"proj_size": 2},
    STARTED | {"proj_size": 2, "result": "c_n"},
    names=["lstm"],
    timed=0,
    reach=Reach.STEP,
)
def torch_cell(d: Draw, started: bool = False, result: str = "output", **o: Any) -> Twin:
    """netc loads the module's state_dict as it is."""
    x = d.sequence("x", d.width + 2)
    module = getattr(torch.nn, d.layer.upper())(d.width + 2, d.width, batch_first=True, **o).eval()
    for name, tensor in module.state_dict().items():
        tensor.copy_(d.weight(f"cell.{name}", *tensor.shape))

    count = module.num_layers * (1 + module.bidirectional)
    sizes = {"h_0": module.proj_size or d.width} | ({"c_0": d.width} if d.layer == "lstm" else {})
    first = [torch.zeros(count, d.batch, size) for size in sizes.values()]
    if started:
        first = [d.floats(name, count, size).transpose(0, 1) for name, size in sizes.items()]
        o |= {name: name for name in sizes}

    def compute() -> Any:
        start = tuple(first) if d.layer == "lstm" else first[0]
        rows, last = module(x, start) if d.length else ([[]], start)
        if result == "output":
            return rows
        states = [last] if isinstance(last, Tensor) else last
        return states[["h_n", "c_n"].index(result)].transpose(0, 1)

    chosen = "cell" if result == "output" else f'get_output(cell, "{result}")'
    return f"cell = {d.call('x', d.width, **o)}; {chosen}", compute
