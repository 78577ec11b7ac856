"""Times netc beside PyTorch and ONNX Runtime, and prints the results as Markdown."""

import argparse
import importlib
import pkgutil
import re

from bench import contest, report, workloads
from bench.layers import benchmark
from bench.workload import Row


def all_rows() -> list[Row]:
    names = [module.name for module in pkgutil.iter_modules(workloads.__path__, "bench.workloads.")]
    return [row for name in names for row in importlib.import_module(name).ROWS]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_arguments(numbers: list[int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--rows", type=int, nargs="*", choices=numbers, default=numbers, help="numbered rows")
    add("--untuned", action="store_true", help="add sizes that nobody tuned for")
    add("--layers", type=pattern, nargs="?", const=".", help="time all layers, or those matching")
    add("--threads", type=positive, nargs="+", default=[1, 2], help="thread counts")
    add("--peers", type=pattern, default=".", help="run the forms that match, as in 'eager|onnx'")
    add("--rounds", type=positive, default=7, help="turns for each contestant")
    add("--seconds", type=float, default=0.3, help="length of a turn")
    arguments = parser.parse_args()
    defaults = vars(parser.parse_args([]))
    changed = {name for name, value in vars(arguments).items() if value != defaults[name]}
    if arguments.layers and changed - {"layers", "threads"}:
        parser.error("--layers takes no other option but --threads")
    return arguments


def main() -> None:
    rows = all_rows()
    numbered = {row.number: row for row in rows if row.number}
    arguments = parse_arguments(sorted(numbered))
    if arguments.layers:
        print(benchmark.markdown(arguments.layers, arguments.threads))
        return
    chosen = [numbered[number] for number in arguments.rows]
    if arguments.untuned:
        chosen += [row for row in rows if not row.number]
    method = contest.Method(arguments.peers, arguments.rounds, arguments.seconds)
    results = [contest.run(row, threads, method) for row in chosen for threads in arguments.threads]
    print(report.markdown(results))


if __name__ == "__main__":
    main()
