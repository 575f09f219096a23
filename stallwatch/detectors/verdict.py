"""What diagnosis concludes about a subject."""

from math import inf

from msgspec import Struct

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.incident import Severity


class Verdict(Struct, kw_only=True):
    cause: str = ""  # filled in with the name of the cause that gave it
    severity: Severity
    since: float
    summary: str  # stands alone: it names the subject, the fault and its size
    do: list[str]
    avoid: list[str] = []
    facts: Facts = {}
    borrowed: list[Finding] = []  # of another subject, where this one has no findings of its own
    size: float = 0  # how bad, in any unit that suits the cause; growing fourfold is news
    proof: float = 0  # seconds of health that recovery needs, where work is too rare to tell sooner
    aftermath: bool = False  # may be only the wake of another fault, so it replaces no cause
    holds_up_work: bool = True  # otherwise nothing that does can be the same fault
    worsens_to: tuple[str, ...] = ()  # the stops that are this same fault, however late they come
    normal_after: float = inf  # seconds, after which it ends by being learned
    is_notice: bool = False  # it tells of a habit, so there is nothing to recover from
