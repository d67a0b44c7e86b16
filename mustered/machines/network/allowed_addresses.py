"""The addresses that an operator has allowed. They live in the state, where no agent can write."""

import socket
import sqlite3
from collections.abc import Iterable
from ipaddress import ip_address

import psutil

from mustered.machines.network.address_rules import Place, Rules
from mustered.store.state.records import Table

ALLOWED = Table("address", Place)
SITES = Table("public site", Place)
"""For a browser that is kept from the internet. Whoever owns such a name could point it at a private address."""


def rules(db: sqlite3.Connection, *, internet: bool, listed: bool, also: Iterable[Place] = ()) -> Rules:
    """`listed` stands for all that an operator has allowed."""
    own = {
        ip_address(found.address)
        for interface in psutil.net_if_addrs().values()
        for found in interface
        if found.family in (socket.AF_INET, socket.AF_INET6)
    }
    allowed, sites = (table.all(db).values() if listed else () for table in (ALLOWED, SITES))
    return Rules(internet, {*allowed, *also}, own, {*sites})
