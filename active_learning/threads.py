"""NumPy and SciPy each bring a BLAS thread pool. On small matrices the two only fight."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

SMALL_ROWS = 2500


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def threads_for(rows: int) -> AbstractContextManager[object]:
    """One thread for a small problem, which makes it several times faster."""
    return _pools().limit(limits=1, user_api="blas") if rows <= SMALL_ROWS else nullcontext()
