"""The trials that send SIGKILL to the supervisor, so that the front process must put the server right."""

import itertools
import os
import random
import signal
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from cycle import Cycle, Plan
from footprint import Code, signal_state_of
from idleness import await_idle
from load import Load, under_load
from processes import no_survivors, tracer_of, wait_until
from servers import Server
from trials import CRASHES_A_SERVER, Rounds, assert_released, blame

RESTORED = "the supervisor died of SIGKILL; the program's code is restored"


def draw_plan(dice: random.Random, server: Server) -> Plan:
    """The kill comes once the probes have had anything from one request to many."""
    return replace(Plan.draw(dice, server, crashes=True), moment="serving", signals=[(signal.SIGKILL, 0)],
                   requests=round(server.requests_a_cycle ** dice.random()))


def kill_supervisor(cycle: Cycle) -> str:
    """Returns what the command said."""
    os.kill(tracer_of(cycle.server.pids[0]), signal.SIGKILL)
    result = cycle.tracer.finish()
    assert result.status == 1 and "the supervisor died of SIGKILL" in result.stderr, result
    return str(result.stderr)


def kill_at_rest(plan: Plan, server: Server, codes: list[Code]) -> None:
    """The clients' connections stay open, and are used again afterwards."""
    with ExitStack() as stack:
        clients = itertools.cycle([stack.enter_context(closing(client)) for client in server.clients()])
        states = [signal_state_of(pid) for pid in server.pids]
        cycle = Cycle(plan, server, Load(), codes)
        wait_until(lambda: all(code.is_probed(server.probed_file) for code in codes), "the probes")
        for client in itertools.islice(clients, plan.requests):
            next(client)
        await_idle(server.pids)
        said = kill_supervisor(cycle)
        assert RESTORED in said, said
        assert_released(server, codes)
        assert [signal_state_of(pid) for pid in server.pids] == states
        for client in itertools.islice(clients, server.requests_a_cycle):
            next(client)


def idle_kills(kinds: list[Callable[[], Server]], rounds: Rounds) -> str:
    for turn, batch in itertools.groupby(rounds, lambda round: round[0] // CRASHES_A_SERVER):
        server = kinds[turn % len(kinds)]()
        codes = [Code(pid) for pid in server.pids]
        for number, dice in batch:
            with blame(number, plan := draw_plan(dice, server)):
                kill_at_rest(plan, server, codes)
        server.stop()
    return "the server survived each"


def kill_at_work(plan: Plan, server: Server) -> tuple[bool, str]:
    """Returns whether the server came to no harm, and what the command said."""
    codes = [Code(pid) for pid in server.pids]
    said = ""
    try:
        with under_load(server.clients()) as load:
            cycle = Cycle(plan, server, load, codes)
            cycle.await_moment()
            said = kill_supervisor(cycle)
            load.await_new(server.requests_a_cycle)
            assert_released(server, codes)
        server.stop()
    except AssertionError as harm:
        if not said:
            raise
        if RESTORED in said:
            print(f"harmed with no word of it: {plan}: {harm}", flush=True)
        return False, said
    return True, said


def busy_kills(kinds: dict[str, Callable[[], Server]], rounds: Rounds) -> str:
    """A server may die of this, so each round has a new one, and the rates are only reported."""
    tried: Counter[str] = Counter()
    survived: Counter[str] = Counter()
    unreported = 0
    for number, dice in rounds:
        name = list(kinds)[number % len(kinds)]
        with no_survivors():
            server = kinds[name]()
            with blame(number, plan := draw_plan(dice, server)):
                is_well, said = kill_at_work(plan, server)
        groups = ["all", plan.options[0], name]
        tried.update(groups)
        survived.update(groups * is_well)
        unreported += not is_well and RESTORED in said
    rates = ", ".join(f"{group} {survived[group]}/{tried[group]}" for group in sorted(tried, key=lambda g: g != "all"))
    return f"survived: {rates}; harmed with no word of it: {unreported}"
