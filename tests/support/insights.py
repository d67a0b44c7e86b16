"""Reading the figures of the insights."""

HOUR = 3600


def by_name(series):
    return {each["name"]: each["counts"] for each in series}
