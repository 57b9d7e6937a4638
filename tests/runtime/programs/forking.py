"""Starts the ranks by forking, since importing torch once for each would take most of a test."""

import multiprocessing
import os
import sys

import torch

from swot.runtime.emulator.launch import reserved_port, torchrun_environments


def run_ranks(main, nodes):
    def rank_main(environment):
        os.environ.update(environment)
        torch.set_num_threads(1)
        main()

    context = multiprocessing.get_context("fork")
    with reserved_port() as port:
        environments = torchrun_environments(nodes, port)
        ranks = [context.Process(target=rank_main, args=(own,)) for own in environments]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
    if any(rank.exitcode for rank in ranks):
        sys.exit(1)
