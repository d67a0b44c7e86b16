"""The private addresses that an operator has allowed. They live in the state, where no agent can write."""

import socket
import sqlite3
from collections.abc import Iterable
from ipaddress import ip_address

import psutil

from mustered.agents.network.addresses import Place, Rules
from mustered.store.records import Table

ALLOWED = Table("address", Place)


def rules(db: sqlite3.Connection, *, internet: bool = True, also: Iterable[Place] = ()) -> Rules:
    own = {
        ip_address(found.address)
        for interface in psutil.net_if_addrs().values()
        for found in interface
        if found.family in (socket.AF_INET, socket.AF_INET6)
    }
    return Rules(internet, {*(ALLOWED.all(db).values() if internet else ()), *also}, own)
