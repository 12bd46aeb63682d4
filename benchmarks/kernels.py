"""Times each kernel beside its peers, after checking that their results agree."""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import torch
from harness import grids, report, structures
from harness.cases import OPERATIONS, OURS, Case
from harness.measure import Record, measure
from harness.peers import PEERS

load = lru_cache(maxsize=1)(structures.load)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--grid", choices=grids.NAMES, default="quick", help="quick takes about two minutes")
    add("--device", type=torch.device, default=torch.device("cpu"))
    add("--threads", type=int, nargs="+", default=[torch.get_num_threads()])
    add("--data", type=Path, default=os.environ.get("LFH_EXT_TEST_DATA"), help="real structures")
    add("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    add("--structures", nargs="+", help="only these of the grid's")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--json", type=Path, help="write every measurement here")
    add("--plot", type=Path, help="write an image of the ratios here")
    return parser.parse_args()


def run_case(case: Case, device: torch.device, data: Path | None, peers: list[str]) -> list[Record]:
    return measure(case, load(case.structure, device, data), peers)


def process_with_huge_pages() -> ProcessPoolExecutor:
    """torch reads its setting once, so a second process repeats each case with it, in turn."""
    with patch.dict(os.environ, THP_MEM_ALLOC_ENABLE="1"):
        pool = ProcessPoolExecutor(1, get_context("spawn"))
        pool.submit(int).result()
    return pool


def contenders_worth_repeating(records: list[Record]) -> list[str]:
    """Huge pages save page faults, which are never nine tenths of a peer's time."""
    names = set()
    for record in records:
        peers = {name: seconds for name, seconds in record["seconds"].items() if name != OURS}
        names |= {name for name, seconds in peers.items() if seconds < 10 * min(peers.values())}
    return sorted(names)


def main() -> None:
    args = parse_arguments()
    on_gpu = args.device.type == "cuda"
    if on_gpu and args.device.index is not None:
        torch.cuda.set_device(args.device)
    facts = report.environment(args.device)
    print(", ".join(f"{name}: {value}" for name, value in facts.items()))
    peers = [name for name in args.peers if PEERS[name].installed()]
    for name in sorted({*args.peers} - {*peers}):
        print(f"skipped: {name} is not installed")
    if args.data is None:
        print("skipped: real structures, which need --data")

    cases = [
        case
        for case in grids.grid(args.grid, on_gpu, args.data is not None, args.threads)
        if case.operation in args.operations
        and case.structure in (args.structures or [case.structure])
    ]
    records: list[Record] = []
    huge_pages = None if on_gpu or not peers else process_with_huge_pages()
    for case in cases:
        found = run_case(case, args.device, args.data, peers)
        if huge_pages:
            again = (case, args.device, args.data, contenders_worth_repeating(found))
            for record, repeat in zip(
                found, huge_pages.submit(run_case, *again).result(), strict=True
            ):
                record["huge_pages_seconds"] = repeat["seconds"]
        for record in found:
            report.print_row(record, heading=not records)
            records.append(record)
        if args.json:
            lines = ",\n".join(json.dumps(record) for record in records)
            args.json.write_text(
                f'{{"environment": {json.dumps(facts)},\n"records": [\n{lines}\n]}}\n'
            )
    report.print_summary(records)
    if args.plot:
        report.plot(records, facts["device"], args.plot)


if __name__ == "__main__":
    main()
