"""Operating a server: the doctor, backups, operators, encryption keys and monitoring."""
