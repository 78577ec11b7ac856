"""Results as Markdown."""

from importlib.metadata import version

from bench import machine
from bench.contest import Result


def table(rows: list[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[row.get(column, "") for column in columns] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def label(result: Result) -> dict[str, str]:
    return {
        "#": str(result.row.number or ""),
        "Workload": result.row.title,
        "Width": str(result.row.width),
        "Batch": str(result.row.batch),
        "Threads": str(result.threads),
    }


def summary(result: Result) -> dict[str, str]:
    name, peer_ms = min(result.peer_ms.items(), key=lambda peer: peer[1])
    return label(result) | {
        "netc": f"{result.netc_ms:.3g} ms",
        "Fastest peer": f"{peer_ms:.3g} ms ({name})",
        "Ratio": f"**{peer_ms / result.netc_ms:.2f}×**",
        "Share of the limit": f"{result.limit.ms / result.netc_ms:.0%} of {result.limit.resource}",
    }


def every_form(result: Result) -> dict[str, str]:
    return label(result) | {name: f"{ms:.3g}" for name, ms in result.peer_ms.items()}


def markdown(results: list[Result]) -> str:
    peers = f"PyTorch {version('torch')}, ONNX Runtime {version('onnxruntime')}"
    sections = [
        f"{machine.description()}. {peers}. Median times in float32.",
        table([summary(result) for result in results]),
        "Every form of the peers, in milliseconds:",
        table([every_form(result) for result in results]),
    ]
    return "\n\n".join(sections)
