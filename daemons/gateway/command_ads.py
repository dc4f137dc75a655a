"""What the ads of many commands share: a constraint, a projection, a limit, and a failure."""

from minicondor.classad import ClassAd
from minicondor.words import split_list


def expression_in(query: ClassAd, name: str) -> str | None:
    return repr(query.lookup(name)) if name in query else None


def projection_in(query: ClassAd, name: str = "Projection") -> list[str] | None:
    """Clients send a list, or a string of names. With no names, they want every attribute."""
    names = query.get(name)
    if isinstance(names, str):
        names = split_list(names)
    return [str(each) for each in names] if isinstance(names, list) and names else None


def limit_in(query: ClassAd, name: str = "LimitResults") -> int | None:
    return limit if (limit := query.integer(name, -1)) >= 0 else None


def failure(why: object) -> ClassAd:
    return ClassAd({"Result": False, "ErrorCode": 1, "ErrorString": str(why)})
