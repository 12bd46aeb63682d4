"""Times a training step of each ready network beside its peers, after checking that they agree."""

import argparse
import json
import os
from pathlib import Path

import torch
from kernels import report, restart_with_equal_allocators

from . import accuracy, contest, problems, summary


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, networks = parser.add_argument, list(problems.NETWORKS)
    add("--device", type=torch.device, default=torch.device("cpu"))
    add("--data", type=Path, default=os.environ.get("LFH_EXT_TEST_DATA"), help="the real data")
    add("--networks", nargs="+", choices=networks, default=problems.USUAL)
    add("--hypergraphs", nargs="+", default=problems.HYPERGRAPHS, help="or powerlaw-1M, and so on")
    add("--width", type=int, help="the hidden width, instead of each network's own")
    add("--peers", nargs="*", choices=contest.PEERS, default=contest.USUAL_PEERS)
    add("--no-dropout", action="store_true", help="time the networks without any")
    add("--accuracy", type=int, metavar="RUNS", help="instead, train on Cora co-authorship")
    add("--json", type=Path, help="write every measurement here")
    args = parser.parse_args()
    if args.data is None:
        parser.error("--data or LFH_EXT_TEST_DATA must name the folder of the real hypergraphs")
    return args


def save(records: list[summary.Record], args: argparse.Namespace) -> None:
    if args.json:
        result = {"environment": report.environment(args.device), "records": records}
        args.json.write_text(json.dumps(result) + "\n")


def main() -> None:
    args, records = parse_arguments(), []
    restart_with_equal_allocators()
    if args.accuracy:
        records = accuracy.train_all(args.networks, args.accuracy, args.device, args.data)
        save(records, args)
    else:
        options = {"dropout": 0.0, "input_dropout": 0.0} if args.no_dropout else {}
        for name in args.hypergraphs:
            problem = problems.load(name, args.device, args.data)
            for network in args.networks:
                torch.manual_seed(0)
                model = problem.network(network, args.width, **options)
                measured = contest.measure(problem, model, args.peers)
                records.append({"hypergraph": name, "network": network} | measured)
                print(summary.line(records[-1]), flush=True)
                save(records, args)
        print(summary.tables(records))
